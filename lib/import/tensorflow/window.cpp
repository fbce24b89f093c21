// Convolution and pooling.
#include <cmath>
#include <utility>

#include "import/tensorflow/channels.h"
#include "import/tensorflow/node.h"

namespace omforge::tensorflow {
namespace {

// A node's window, for its input with the channels first. Pads are in pairs, for the spatial axes alone.
struct Geometry {
  bool channels_are_last;
  int64_t rank;
  Ints window, strides, dilations;
  Dims pads;

  Geometry(const SourceNode& n, int64_t input_rank, Ints given_strides)
      : channels_are_last(!n.text("data_format").starts_with("NC")), rank(input_rank) {
    support(rank == 4 || rank == 5, "a window over a tensor of rank {} is not supported", rank);
    strides = ordered(std::move(given_strides));
    dilations = ordered(n.integers("dilations", n.integers("rates", Ints(rank, 1))));
  }

  template <class T>
  std::vector<T> ordered(std::vector<T> list, int64_t each = 1) const {
    require(std::ssize(list) == rank * each, "a list of {} does not fit {} axes", list.size(), rank);
    if (channels_are_last) std::rotate(list.begin() + each, list.end() - each, list.end());
    return list;
  }

  Term enter(const Term& x) const { return channels_are_last ? channels_first(x) : x; }
  Term leave(const Term& y) const { return channels_are_last ? channels_last(y) : y; }
  int64_t reach(int64_t axis) const { return (window[axis] - 1) * dilations[axis] + 1; }

  // `places` are the numbers of the window's positions, where the caller has them.
  void set_window(const SourceNode& n, Ints sizes, const Dims& image, const Dims& places = {}) {
    window = std::move(sizes);
    Windows({window.begin() + 2, window.end()}, strides, dilations,
            Ints(2 * rank - 4));  // refuses absurd ones
    const Bytes mode = n.text("padding");
    if (mode == "EXPLICIT") pads = part(Sizes(ordered(n.integers("explicit_paddings"), 2)), 4);
    for (int64_t axis = 2; axis < rank && mode != "EXPLICIT"; ++axis) {
      const Dim count = places.empty() ? (image[axis] + strides[axis] - 1) / strides[axis] : places[axis];
      const Dim total =
          mode == "SAME" ? greatest((count - 1) * strides[axis] + reach(axis) - image[axis], 0) : 0;
      pads.insert(pads.end(), {total / 2, total - total / 2});
    }
  }

  // Pads that vary with the input's size cannot be an attribute.
  Term padded_if_needed(SourceNode& n, const Term& x, double fill) const {
    return all_known(pads) ? x : padded(n, x, fill);
  }
  Term padded(SourceNode& n, const Term& x, double fill) const {
    return x.with(
        n.pad(x, joined({Dims(4, 0), pads}), "constant", fill == 0 ? nullptr : n.scalar_like(fill, x)));
  }

  Attrs attrs(Attrs more) const {
    more.insert(more.end(),
                {{"strides", strides}, {"pads", all_known(pads) ? values_of(pads) : Ints(pads.size())}});
    return more;
  }
};

// From [spatial..., inputs, outputs] to [outputs, inputs, spatial...]. Nothing is read.
Term filter_of(SourceNode& n) {
  Term filter = n.in(1);
  const int64_t rank = filter->type.rank();
  require(rank >= 4, "its filter has only {} axes", rank);
  if (n.def().op.starts_with("Depthwise"))
    filter = filter.reshape({filter.dim(0), filter.dim(1), 1, filter.dim(2) * filter.dim(3)});
  Ints order = count_up(-2, rank - 2);
  order[0] = rank - 1;
  order[1] = rank - 2;
  return filter.transpose(order);
}

// More channels than the filter takes are groups, each with its share of the outputs.
int64_t groups_of(SourceNode& n, const Geometry& g, const Term& x, const Term& filter) {
  const int64_t groups = (x.dim(1) / filter.dim(1)).value();
  const Dim taken = n.in(1).dim(-2);
  const bool fits = n.def().op.starts_with("Depthwise")
                        ? may_equal(x.dim(1), taken)
                        : groups > 0 && x.dim(1) == taken * groups && may_equal(filter.dim(0) % groups, 0);
  if (fits) return groups;
  throw Error(Code::invalid_model,
              fmt::format("its filter takes {} channel(s), but its input {} has {}", taken.str(),
                          to_string(n.shape()), x.dim(1).str()),
              fmt::format("check --input_shape: this node has the channels {}",
                          g.channels_are_last ? "last, as in 1,224,224,3" : "first, as in 1,3,224,224"));
}

Term convolved(SourceNode& n, const Geometry& g, const Term& x, const Term& filter) {
  return x.with(n.add(g.rank == 5 ? "Conv3D" : "Conv2D", {g.padded_if_needed(n, x, 0), filter},
                      g.attrs({{"dilations", g.dilations}, {"groups", groups_of(n, g, x, filter)}})));
}

Values convolution(SourceNode& n) {
  Geometry g(n, n.rank(), n.integers("strides"));
  n.need_rank(1, g.rank);
  const Term x = g.enter(n.in(0));
  const Term filter = filter_of(n);
  g.set_window(n, filter->type.sizes(), x->type.dims);
  return {g.leave(convolved(n, g, x, filter))};
}

// TensorFlow's optimize_for_inference makes one node of a resize, a mirrored padding and their convolution.
Values fused_convolution(SourceNode& n) {
  const size_t pads_slot = n.is("FusedPadConv2D") ? 1 : 2;
  n.need_rank(0, 4);
  Term x = n.in(0);
  if (pads_slot == 2) {
    x = channels_last(n.term(n.add("ResizeBilinearV2", {channels_first(x), n.input(1)},
                                   {{"align_corners", n.flag("resize_align_corners")}})));
  }
  Value* const padded = as_tensorflow(n, "MirrorPad", {x, n.input(pads_slot)})[0];
  return as_tensorflow(n, "Conv2D", {padded, n.input(pads_slot + 1)});
}

// The gradient of a convolution, which is how TensorFlow writes a transposed one.
Values transposed_convolution(SourceNode& n) {
  Geometry g(n, n.rank(2), n.integers("strides"));
  n.need_rank(1, g.rank);
  const Term x = g.enter(n.in(2));
  const Term filter = filter_of(n);
  const Dims given = n.sizes_in(0);
  const Dims image =
      std::ssize(given) == g.rank - 2 ? joined({{x.dim(0), filter.dim(1)}, given}) : g.ordered(given);
  g.set_window(n, filter->type.sizes(), image, x->type.dims);
  Dims extra(2, 0);
  for (int64_t axis = 2; axis < g.rank; ++axis) {
    const Dim covered = (x.dim(axis) - 1) * g.strides[axis] + g.reach(axis);
    extra.push_back(image[axis] + g.pads[2 * axis - 4] + g.pads[2 * axis - 3] - covered);
    require(!extra.back().known() || (extra.back().value() >= 0 && extra.back().value() < g.strides[axis]),
            "a result of {} does not fit an input of {}", to_string(given), to_string(n.shape(2)));
  }
  const Dims pads = g.pads;
  const bool fixed = all_known(pads) && all_known(extra);
  if (!fixed) {  // the largest that it could be, to be cut
    std::ranges::fill(g.pads, 0);
    for (int64_t axis = 2; axis < g.rank; ++axis) extra[axis] = g.strides[axis] - 1;
  }
  Term y = x.with(n.add(g.rank == 5 ? "Conv3DTransposeD" : "Conv2DTransposeD", {x, filter},
                        g.attrs({{"dilations", g.dilations},
                                 {"groups", image[1].known() ? (image[1] / filter.dim(1)).value() : 1},
                                 {"input_size", all_known(image) ? values_of(image) : Ints(g.rank)},
                                 {"output_padding", values_of(extra)}})));
  for (int64_t axis = 2; axis < g.rank && !fixed; ++axis)
    y = y.slice(axis, {pads[2 * axis - 4], pads[2 * axis - 4] + image[axis]});
  return {g.leave(y)};
}

Geometry pool_geometry(const SourceNode& n) {
  const bool by_inputs = n.is("MaxPoolV2");
  Geometry g(n, n.rank(), by_inputs ? n.fixed(2).ints() : n.integers("strides"));
  g.set_window(n, g.ordered(by_inputs ? n.fixed(1).ints() : n.integers("ksize", n.integers("ksizes"))),
               g.ordered(n.shape()));
  support(
      g.window[0] == 1 && g.strides[0] == 1 && ((g.window[1] == 1 && g.strides[1] == 1) || n.is("MaxPool")),
      "it cannot pool across images or channels");
  return g;
}

double lowest_of(DType dtype) { return is_float(dtype) ? -INFINITY : -0x1p63; }

Values max_pool(SourceNode& n) {
  const Geometry g = pool_geometry(n);
  Term x = g.enter(n.in(0));
  if (const int64_t group = g.window[1]; group != 1 || g.strides[1] != 1) {
    support(group == g.strides[1], "groups of channels cannot overlap");
    x = x.reshape(joined({{x.dim(0), x.dim(1) / group, group}, part(x->type.dims, 2)}))
            .reduce("Max", {2}, false);
  }
  Attrs attrs = g.attrs({{"ksize", g.window}});
  for (Attr& attr : attrs) {
    if (attr.name != "pads") std::get<Ints>(attr.value)[1] = 1;
  }
  x = g.padded_if_needed(n, x, lowest_of(n.dtype()));
  return {g.leave(x.with(n.add(g.rank == 5 ? "MaxPool3D" : "MaxPoolV3", {x}, std::move(attrs))))};
}

Values average_pool(SourceNode& n) {
  const Geometry g = pool_geometry(n);
  const Term x = g.enter(n.in(0));
  const auto pooled = [&](const Term& image) {
    Value* const input = g.padded_if_needed(n, image, 0);
    return x.with(g.rank == 5 ? n.add("AvgPool3D", {input},
                                      g.attrs({{"ksize", g.window}, {"count_include_pad", false}}))
                              : n.add("AvgPoolV2", {input}, g.attrs({{"ksize", g.window}})));
  };
  if (all_known(g.pads)) return {g.leave(pooled(x))};
  return {g.leave(pooled(x) / pooled(n.filled(joined({{1, 1}, part(x->type.dims, 2)}), 1, n.dtype())))};
}

// From [N,C,H,W] to [N,H',W',taps,C].
Term windows_of(SourceNode& n, const Geometry& g, const Term& image, double fill) {
  require(g.rank == 4, "it needs a batch of flat images");
  Term x = g.padded(n, image, fill);
  for (const int64_t axis : {3, 2}) {
    const Dim count = (x.dim(axis) - g.reach(axis)) / g.strides[axis] + 1;
    const Term starts = n.term(n.iota(count)).reshape({count, 1}) * g.strides[axis];
    x = x.with(n.gather(x, starts + n.term(n.iota(g.window[axis])) * g.dilations[axis], axis));
  }
  return x.transpose({0, 2, 4, 3, 5, 1})
      .reshape({x.dim(0), x.dim(2), x.dim(4), x.dim(3) * x.dim(5), x.dim(1)});
}

Values patches(SourceNode& n) {
  const Geometry g = pool_geometry(n);
  const Term x = windows_of(n, g, g.enter(n.in(0)), 0);
  return {x.reshape({x.dim(0), x.dim(1), x.dim(2), x.dim(3) * x.dim(4)})};
}

Values grey_dilation(SourceNode& n) {
  n.need_rank(0, 4);
  n.need_rank(1, 3);
  const Term filter = n.in(1);
  Geometry g(n, 4, n.integers("strides"));
  const Term x = g.enter(n.in(0));
  g.set_window(n, {1, 1, filter.size(0), filter.size(1)}, x->type.dims);
  const Term taps = filter.reshape({filter.dim(0) * filter.dim(1), filter.dim(2)});
  support(is_float(n.dtype()), "it does not take {}", name_of(n.dtype()));
  return {(windows_of(n, g, x, -INFINITY) + taps).reduce("Max", {3}, false)};
}

Values max_pool_with_places(SourceNode& n) {
  const Geometry g = pool_geometry(n);
  const Term values = windows_of(n, g, g.enter(n.in(0)), lowest_of(n.dtype()));
  Dims counted = n.shape();
  if (!n.flag("include_batch_in_index")) counted[0] = 1;
  const Term numbers = n.term(n.iota(product(counted))).reshape(counted).expand(n.shape());
  const Term tap = values.then("ArgMaxV2", n.scalar(3, DType::i64));
  const Dims one_tap = {tap.dim(0), tap.dim(1), tap.dim(2), 1, tap.dim(3)};
  Value* const place =
      n.add("GatherElements", {windows_of(n, g, g.enter(numbers), 0), tap.reshape(one_tap)}, {{"dim", 3}});
  return {max_pool(n)[0], n.term(place).reshape(tap->type.dims).cast(n.type("Targmax", DType::i64))};
}

// The pads or the crops. The forms without "ND" are older, and have one size of block as an attribute.
Dims margins_of(const SourceNode& n) { return n.sizes_in(n.def().op.ends_with("ND") ? 2 : 1); }

Ints blocks_of(const SourceNode& n) {
  const Ints blocks = n.def().op.ends_with("ND") ? n.fixed(1).ints() : Ints(2, n.integer("block_size"));
  require(std::ssize(blocks) < n.rank() && margins_of(n).size() == 2 * blocks.size() &&
              std::ranges::all_of(blocks, [](int64_t block) { return block > 0; }),
          "blocks of {} do not fit a tensor of {}", to_string(blocks), to_string(n.shape()));
  return blocks;
}

// TensorFlow writes a dilated convolution as a plain one between SpaceToBatchND and BatchToSpaceND. With one
// spatial axis, ExpandDims and Squeeze give that a height.
Value* dilated_convolution(SourceNode& last) {
  const Ints blocks = blocks_of(last);
  const size_t axes = blocks.size();
  const std::optional<SourceNode> squeeze = last.producer(0, {"Squeeze"});
  std::optional<SourceNode> conv =
      (squeeze ? *squeeze : last).producer(0, {"Conv2D", "Conv3D", "DepthwiseConv2dNative"});
  if (!conv || conv->text("padding") != "VALID") return nullptr;
  const std::optional<SourceNode> expand = conv->producer(0, {"ExpandDims"});
  const std::optional<SourceNode> first =
      (expand ? *expand : *conv).producer(0, {"SpaceToBatch", "SpaceToBatchND"});
  if (!first || blocks_of(*first) != blocks || first->rank() != last.rank() ||
      std::cmp_not_equal(axes + 2, last.rank()) || squeeze.has_value() != expand.has_value())
    return nullptr;
  Geometry g(*conv, conv->rank(), conv->integers("strides"));
  const bool lifted = expand.has_value();
  if (!g.channels_are_last || g.strides != Ints(g.rank, 1) || g.dilations != g.strides ||
      (lifted && (axes != 1 || axis_in(expand->fixed_integer(1), 4) != 1 || conv->shape(1)[0] != 1 ||
                  last.shape()[1] != conv->shape()[2] - conv->shape(1)[1] + 1)))
    return nullptr;

  const Dims pads = margins_of(*first);
  const Dims crops = margins_of(last);
  g.pads.assign(lifted ? 2 : 0, 0);
  for (size_t i = 0; i < 2 * axes; ++i) g.pads.push_back(pads[i] - crops[i]);
  if (!all_known(g.pads) || std::ranges::min(values_of(g.pads)) < 0) return nullptr;
  std::ranges::copy(blocks, g.dilations.end() - static_cast<int64_t>(axes));
  Term x = conv->term(first->input());
  if (lifted) x = x.reshape({x.dim(0), 1, x.dim(1), x.dim(2)});
  const Term y = g.leave(convolved(*conv, g, g.enter(x), filter_of(*conv)));
  return lifted ? y.reshape({y.dim(0), y.dim(2), y.dim(3)}) : y;
}

// Each axis in turn, from the last, gives its blocks to the batch.
Values space_to_batch(SourceNode& n) {
  const Ints blocks = blocks_of(n);
  Dims pads = joined({{0, 0}, margins_of(n)});
  pads.resize(2 * n.rank(), 0);
  Term x = n.term(n.pad(n.input(), pads));
  for (int64_t axis = std::ssize(blocks); axis > 0; --axis) {
    Dims dims = x->type.dims;
    const int64_t block = blocks[axis - 1];
    dims[axis] = dims[axis] / block;
    x = x.reshape({product(part(dims, 0, axis + 1)), block, product(part(dims, axis + 1))})
            .transpose({1, 0, 2});
    dims[0] = dims[0] * block;
    x = x.reshape(dims);
  }
  return {x};
}

Values batch_to_space(SourceNode& n) {
  const Ints blocks = blocks_of(n);
  if (Value* const y = dilated_convolution(n)) return {y};
  const Dims crops = margins_of(n);
  Term x = n.in(0);
  for (int64_t axis = 1; axis <= std::ssize(blocks); ++axis) {
    Dims dims = x->type.dims;
    const int64_t block = blocks[axis - 1];
    dims[0] = dims[0] / block;
    x = x.reshape({block, product(part(dims, 0, axis + 1)), product(part(dims, axis + 1))})
            .transpose({1, 0, 2});
    dims[axis] = dims[axis] * block;
    x = x.reshape(dims).slice(axis, {crops[2 * axis - 2], dims[axis] - crops[2 * axis - 1]});
  }
  return {x};
}

constexpr Importer importers[] = {
    {"AvgPool", average_pool},
    {"AvgPool3D", average_pool},
    {"BatchToSpace", batch_to_space},
    {"BatchToSpaceND", batch_to_space},
    {"Conv2D", convolution},
    {"Conv2DBackpropInput", transposed_convolution},
    {"Conv3D", convolution},
    {"Conv3DBackpropInputV2", transposed_convolution},
    {"DepthwiseConv2dNative", convolution},
    {"DepthwiseConv2dNativeBackpropInput", transposed_convolution},
    {"Dilation2D", grey_dilation},
    {"ExtractImagePatches", patches},
    {"FusedPadConv2D", fused_convolution},
    {"FusedResizeAndPadConv2D", fused_convolution},
    {"MaxPool", max_pool},
    {"MaxPool3D", max_pool},
    {"MaxPoolV2", max_pool},
    {"MaxPoolWithArgmax", max_pool_with_places, "output argmax"},
    {"SpaceToBatch", space_to_batch},
    {"SpaceToBatchND", space_to_batch},
};

}  // namespace

std::span<const Importer> window_importers() { return importers; }

}  // namespace omforge::tensorflow
