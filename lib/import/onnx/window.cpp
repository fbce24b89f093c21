// Convolution and pooling. The vendor has no forms with one spatial axis, so those get a height of 1.
#include <cmath>

#include "import/onnx/quantized.h"

namespace omforge::onnx {
namespace {

Value* lifted(SourceNode& n, Value* x) {
  const Dims& sizes = x->type.dims;
  return sizes.size() == 3 ? n.reshape(x, {sizes[0], sizes[1], 1, sizes[2]}) : x;
}

Value* lowered(SourceNode& n, Value* y) {
  const Dims& sizes = y->type.dims;
  return n.rank() == 3 ? n.reshape(y, {sizes[0], sizes[1], sizes[3]}) : y;
}

// The window attributes in the vendor's form: an entry for every axis of the lifted input, and pads in pairs.
struct Geometry {
  Value* x;
  Dims sizes;
  Ints window, strides, dilations, pads;

  Geometry(SourceNode& n, const Ints& kernel) : x(lifted(n, n.input())), sizes(x->type.dims) {
    support(n.rank() >= 3 && n.rank() <= 5, "a window over a tensor of rank {} is not supported", n.rank());
    const size_t axes = n.rank() - 2;
    window = per_axis(n, "kernel_shape", kernel, 1);
    strides = per_axis(n, "strides", n.integers("strides", Ints(axes, 1)), 1);
    dilations = per_axis(n, "dilations", n.integers("dilations", Ints(axes, 1)), 1);
    pads = n.text("auto_pad", "") == "VALID" ? Ints(2 * axes) : n.window_pads(axes);
    if (axes == 1) pads.insert(pads.begin(), 2, 0);
    Windows({window.begin() + 2, window.end()}, strides, dilations,
            Ints(pads.size()));  // refuses absurd ones
  }

  Ints per_axis(const SourceNode& n, Bytes name, Ints values, int64_t otherwise) const {
    require(std::ssize(values) == n.rank() - 2, "{} has {} entries for {} axes", name, values.size(),
            n.rank() - 2);
    values.insert(values.begin(), sizes.size() - values.size(), otherwise);
    return values;
  }

  int64_t reach(size_t axis) const { return (window[axis] - 1) * dilations[axis] + 1; }
  int64_t& before(size_t axis) { return pads[2 * axis - 4]; }
  int64_t& after(size_t axis) { return pads[2 * axis - 3]; }

  void share_pads(size_t axis, int64_t total, bool more_after) {
    before(axis) = more_after ? floor_div(total, 2) : total - floor_div(total, 2);
    after(axis) = total - before(axis);
  }

  void apply_auto_pad(const SourceNode& n) {
    const std::string mode = n.text("auto_pad", "");
    for (size_t axis = 2; axis < sizes.size() && mode.starts_with("SAME"); ++axis) {
      const Dim covered = (sizes[axis] - 1) / strides[axis] * strides[axis] + reach(axis);
      share_pads(axis, greatest(covered - sizes[axis], 0).value(), mode == "SAME_UPPER");
    }
  }
};

Geometry filter_geometry(SourceNode& n) {
  const Ints filter = n.sizes(1);
  if (n.rank(1) != n.rank() || n.rank() < 3)
    fail(Code::invalid_model, "a filter of {} does not fit an input of {}", to_string(filter),
         to_string(n.shape()));
  return {n, {filter.begin() + 2, filter.end()}};
}

// On int8, the quantised operators add the vendor's offset_x and offset_w: see integer_product().
Value* convolve(SourceNode& n, std::string_view op, Geometry& g, Attrs attrs = {}) {
  attrs.insert(attrs.end(), {{"strides", g.strides},
                             {"pads", g.pads},
                             {"dilations", g.dilations},
                             {"groups", n.integer("group", 1)},
                             {"offset_x", n.integer("offset_x", 0)}});
  return lowered(
      n, n.add(op, {g.x, lifted(n, n.input(1)), n.optional_input(2), n.optional_input(3)}, std::move(attrs)));
}

Values conv(SourceNode& n) {
  Geometry g = filter_geometry(n);
  g.apply_auto_pad(n);
  return {convolve(n, n.rank() == 5 ? "Conv3D" : "Conv2D", g)};
}

Values conv_transpose(SourceNode& n) {
  Geometry g = filter_geometry(n);
  Ints extra = g.per_axis(n, "output_padding", n.integers("output_padding", Ints(n.rank() - 2)), 0);
  Ints wanted = n.integers("output_shape");
  if (std::ssize(wanted) == n.rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty()) wanted = g.per_axis(n, "output_shape", wanted, 1);
  const std::string mode = n.text("auto_pad", "");

  Dims result{g.sizes[0], n.input(1)->type.dims[1] * n.integer("group", 1)};
  for (size_t axis = 2; axis < g.sizes.size(); ++axis) {
    const Dim full = (g.sizes[axis] - 1) * g.strides[axis] + g.reach(axis) + extra[axis];
    if (!wanted.empty() || mode.starts_with("SAME")) {
      const int64_t total =
          (full - (wanted.empty() ? g.sizes[axis] * g.strides[axis] : wanted[axis])).value();
      g.share_pads(axis, std::max<int64_t>(total, 0), mode == "SAME_UPPER");
      const int64_t missing =
          wanted.empty() ? 0 : std::max<int64_t>(-total, 0);  // a larger result grows at its end
      result.push_back(full - std::max<int64_t>(total, 0) + missing);
      extra[axis] += missing;
    } else {
      result.push_back(full - g.before(axis) - g.after(axis));
    }
  }
  return {convolve(n, n.rank() == 5 ? "Conv3DTransposeD" : "Conv2DTransposeD", g,
                   {{"input_size", shown_sizes(result)}, {"output_padding", extra}})};
}

// The vendor's pooling has no dilation and gives no indices. Pooling can also be done an axis at a time, by
// combining a slice of the padded input for each tap.
class Slicing {
 public:
  Slicing(SourceNode& n, const Geometry& g) : n_(n), g_(g), spans_(g.sizes.size()) {
    const Windows windows({g.window.begin() + 2, g.window.end()}, g.strides, g.dilations, g.pads);
    support(std::ranges::max(g.window) <= 4096, "a window of {} is too large for these settings",
            to_string(g.window));
    for (int64_t axis = 2; axis < std::ssize(g.sizes); ++axis) {
      const int64_t count = windows.positions(axis - 2, g.sizes[axis], n.flag("ceil_mode")).value();
      spans_[axis] = (count - 1) * g.strides[axis] + 1;
    }
  }

  // With ceil_mode, the last window may reach `beyond` the pads.
  Term padded(Value* x, double fill, double beyond) const {
    Ints pads = g_.pads;
    pads.insert(pads.begin(), 4, 0);
    const Term inner = n_.term(n_.pad(x, pads, "constant", n_.scalar_like(fill, x)));
    Ints more(pads.size());
    for (int64_t axis = 2; axis < std::ssize(spans_); ++axis)
      more[2 * axis + 1] = std::max<int64_t>(spans_[axis] + g_.reach(axis) - 1 - inner.size(axis), 0);
    return n_.term(n_.pad(inner, more, "constant", n_.scalar_like(beyond, x)));
  }

  Term tap(Term x, int64_t axis, int64_t number) const {
    const int64_t first = number * g_.dilations[axis];
    return x.slice(axis, {first, first + spans_[axis]}, g_.strides[axis]);
  }

  Term pooled(Value* input, std::string_view combine, double fill, double beyond) const {
    Term x = padded(input, fill, beyond);
    for (int64_t axis = 2; axis < std::ssize(spans_); ++axis) {
      Term result = tap(x, axis, 0);
      for (int64_t i = 1; i < g_.window[axis]; ++i) result = result.then(combine, tap(x, axis, i));
      x = result;
    }
    return x;
  }

 private:
  SourceNode& n_;
  const Geometry& g_;
  Ints spans_;  // from the first window's start to just past the last one's
};

double lowest_of(DType dtype) { return is_float(dtype) ? -INFINITY : dtype == DType::i8 ? INT8_MIN : 0; }

// The number of each element among all of them. With storage_order, an image's first axis runs fastest.
Term element_numbers(SourceNode& n, const Ints& sizes) {
  Ints order = count_up(0, std::ssize(sizes));
  if (n.flag("storage_order")) std::reverse(order.begin() + 2, order.end());
  Term number = n.term(n.scalar(0, DType::i64));
  for (const int64_t axis : order)
    number = number * sizes[axis] + n.positions(sizes[axis], std::ssize(sizes) - 1 - axis);
  return number;
}

// Starting from the last axis makes the first of equal maxima win. Padding has the index -1, and never does.
Values max_pool_with_indices(SourceNode& n, const Geometry& g) {
  const Slicing slicing(n, g);
  Term values = slicing.padded(g.x, lowest_of(n.dtype()), lowest_of(n.dtype()));
  Term indices = slicing.padded(element_numbers(n, values_of(g.sizes)), -1, -1);
  for (int64_t axis = std::ssize(g.sizes) - 1; axis >= 2; --axis) {
    Term best = slicing.tap(values, axis, 0);
    Term place = slicing.tap(indices, axis, 0);
    for (int64_t i = 1; i < g.window[axis]; ++i) {
      const Term rival = slicing.tap(values, axis, i);
      const Term wins = rival.then("Greater", best).then("LogicalOr", place.then("Less", 0));
      best = best.then("Maximum", rival);
      place = slicing.tap(indices, axis, i).where(wins, place);
    }
    values = best;
    indices = place;
  }
  return {lowered(n, values), lowered(n, indices)};
}

Geometry pool_geometry(SourceNode& n) {
  Geometry g(n, n.integers("kernel_shape"));
  g.apply_auto_pad(n);
  return g;
}

bool is_dilated(const Geometry& g) { return g.dilations != Ints(g.sizes.size(), 1); }

Attrs pool_attrs(const Geometry& g, const Attrs& more) {
  Attrs attrs{{"ksize", g.window}, {"strides", g.strides}, {"pads", g.pads}};
  attrs.insert(attrs.end(), more.begin(), more.end());
  return attrs;
}

Values max_pool(SourceNode& n) {
  Geometry g = pool_geometry(n);
  if (n.has_output(1)) return max_pool_with_indices(n, g);
  const bool round_up = n.flag("ceil_mode");
  if (n.rank() == 5)
    return {n.add("MaxPool3D", {g.x},
                  pool_attrs(g, {{"dilation", g.dilations}, {"ceil_mode", round_up ? 1 : 0}}))};
  if (!is_dilated(g))
    return {lowered(n, n.add("MaxPoolV3", {g.x}, pool_attrs(g, {{"ceil_mode", round_up}})))};
  const double lowest = lowest_of(n.dtype());
  return {lowered(n, Slicing(n, g).pooled(g.x, "Maximum", lowest, lowest))};
}

Values average_pool(SourceNode& n) {
  if (n.input()->producer->is("AscendQuant")) return n.import_as("AveragePool", {unquantized(n.in(0))});
  Geometry g = pool_geometry(n);
  const bool round_up = n.flag("ceil_mode");
  const bool with_pads = n.flag("count_include_pad");
  if (is_dilated(g)) {
    const Slicing slicing(n, g);
    Dims one_plane = g.sizes;
    one_plane[0] = one_plane[1] = 1;
    const Term cells =
        slicing.pooled(n.expand(n.scalar_like(1, g.x), one_plane), "Add", with_pads ? 1 : 0, 0);
    return {lowered(n, slicing.pooled(g.x, "Add", 0, 0) / cells)};
  }
  if (n.rank() == 5)
    return {n.add("AvgPool3D", {g.x},
                  pool_attrs(g, {{"ceil_mode", round_up}, {"count_include_pad", with_pads}}))};
  return {lowered(
      n, n.add("AvgPoolV2", {g.x}, pool_attrs(g, {{"ceil_mode", round_up}, {"exclusive", !with_pads}})))};
}

Values global_average_pool(SourceNode& n) {
  return {n.reduce("Mean", n.input(), count_up(2, n.rank()), true)};
}
Values global_max_pool(SourceNode& n) { return {n.reduce("Max", n.input(), count_up(2, n.rank()), true)}; }

template <class Sum>
Term lp_norm(const SourceNode& n, Term x, const Sum& sum) {
  const int64_t p = n.integer("p", 2);
  require(p > 0, "p must be positive");
  if (p == 2) return sum(x.then("Square")).then("Sqrt");
  return sum(x.then("Abs").then("Pow", p)).then("Pow", 1 / static_cast<double>(p));
}

Values lp_pool(SourceNode& n) {
  const Geometry g = pool_geometry(n);
  return {lowered(n, lp_norm(n, n.term(g.x), [&](Term x) { return Slicing(n, g).pooled(x, "Add", 0, 0); }))};
}

Values global_lp_pool(SourceNode& n) {
  return {lp_norm(n, n.in(0), [&](Term x) { return x.reduce("Sum", count_up(2, n.rank())); })};
}

Ints unpooled_sizes(SourceNode& n) {
  if (n.optional_input(2) != nullptr) return n.fixed_input(2).ints();
  const Ints window = n.integers("kernel_shape");
  const size_t axes = window.size();
  const Ints strides = n.integers("strides", Ints(axes, 1));
  const Ints pads = n.window_pads(axes);
  Ints sizes = n.sizes();
  require(sizes.size() == axes + 2 && strides.size() == axes, "the window does not fit an input of {}",
          to_string(sizes));
  for (size_t i = 0; i < axes; ++i)
    sizes[i + 2] = (Dim(sizes[i + 2] - 1) * strides[i] + window[i] - pads[2 * i] - pads[2 * i + 1]).value();
  return sizes;
}

Values max_unpool(SourceNode& n) {
  const Ints sizes = unpooled_sizes(n);
  const Ints flat{n.input()->type.size()};
  const Values inputs{n.expand(n.scalar(0, n.dtype()), {element_count(sizes)}), n.reshape(n.input(1), flat),
                      n.reshape(n.input(), flat)};
  return {n.reshape(n.add("ScatterElements", inputs), sizes)};
}

// A depthwise convolution over a stream, which keeps its last samples for the next call.
Values causal_conv(SourceNode& n) {
  n.need_rank(0, 3);
  n.need_rank(1, 3);
  const Ints x = n.sizes();
  const int64_t dilation = n.integer("dilation", 1);
  const int64_t kept = (Dim(n.sizes(1)[2] - 1) * dilation).value();
  Value* const past =
      n.optional_input(3) != nullptr ? n.input(3) : n.expand(n.scalar(0, n.dtype()), {x[0], x[1], kept});
  const Term stream = n.term(n.concat({past, n.input()}, 2));
  require(stream.size(2) - x[2] == kept, "the state must hold {} samples", kept);
  const Term state = stream.slice(2, {x[2], x[2] + kept});
  if (x[2] == 0) return {n.input(), state};
  const Term y =
      n.term(n.import_as("Conv", {stream, n.input(1), n.optional_input(2)},
                         {{.name = "group", .i = x[1]}, {.name = "dilations", .ints = {dilation}}})[0]);
  return {n.text("activation", "none") == "none" ? y : y * y.then("Sigmoid"), state};
}

constexpr Importer importers[] = {
    {"AveragePool", average_pool},
    {"CausalConvWithState", causal_conv},
    {"Conv", conv},
    {"ConvTranspose", conv_transpose},
    {"GlobalAveragePool", global_average_pool},
    {"GlobalLpPool", widened<global_lp_pool>},
    {"GlobalMaxPool", global_max_pool},
    {"LpPool", widened<lp_pool>},
    {"MaxPool", max_pool},
    {"MaxUnpool", max_unpool},
};

}  // namespace

std::span<const Importer> window_importers() { return importers; }

}  // namespace omforge::onnx
