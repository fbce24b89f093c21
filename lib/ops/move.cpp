// Operators that only move elements. All of them lower to the strided-copy engine.
#include <utility>

#include "ops/lowering.h"
#include "ops/shapes.h"
#include "support/error.h"

namespace omforge {
namespace {

// An attribute with an entry for each axis of the first input.
const Ints& per_axis(const Node& node, std::string_view name) {
  const auto& values = node.attr<Ints>(name);
  const int64_t rank = node.input_type(0).rank();
  require(std::ssize(values) == rank, "{} has {} entries for a tensor of rank {}", name, values.size(), rank);
  return values;
}

bool is_image(const Layout& layout) { return layout.format == Format::nc1hwc0; }

Types infer_transpose(const Node& node) {
  const Type& x = node.input_type(0);
  const Ints& order = per_axis(node, "perm");
  axis_set(order, x.rank());
  Type y{x.dtype};
  for (const int64_t axis : order) {
    require(axis >= 0, "perm has the negative axis {}", axis);
    y.dims.push_back(x.dims[axis]);
  }
  return {y};
}

void lower_transpose(const Node& node, Lowering& out) {
  const std::vector<Placement> sources = placements(node.input_type(0));
  std::vector<CopyAxis> axes = copy_axes(node.output()->type, node.input_type(0));
  for (size_t i = 0; i < axes.size(); ++i) axes[i].src = sources[node.attr<Ints>("perm")[i]];
  out.copy(node.output(), node.input(0), axes);
}

Weight transpose_weight(const Node& node, const Weight& x) { return x.transposed(node.attr<Ints>("perm")); }

int64_t concat_axis(const Node& node) {
  return axis_in(node.attr<int64_t>("concat_dim"), node.input_type(0).rank());
}

Types infer_concat(const Node& node) {
  const int64_t axis = concat_axis(node);
  const auto refuse = [&](const Value* a, const Value* b) {
    fail(Code::invalid_model, "cannot join {} and {} along axis {}", to_string(a->type.dims),
         to_string(b->type.dims), axis);
  };
  for (const Value* input : node.inputs()) {
    if (input->type.rank() != node.input_type(0).rank()) refuse(node.input(0), input);
  }
  // A loop's rows start out as none, before it can know their shape.
  const auto adds_nothing = [&](const Value* input) { return input->type.dims[axis] == 0; };
  const auto pattern = std::find_if_not(node.inputs().rbegin(), node.inputs().rend() - 1, adds_nothing);
  Type y{common_dtype(node), (*pattern)->type.dims};
  y.dims[axis] = 0;
  for (const Value* input : node.inputs()) {
    if (adds_nothing(input)) continue;
    const Dims& dims = input->type.dims;
    for (int64_t i = 0; i < y.rank(); ++i) {
      if (i != axis && !may_equal(dims[i], y.dims[i])) refuse(input, *pattern);
      if (i == axis || dims[i].known()) y.dims[i] = i == axis ? y.dims[i] + dims[i] : dims[i];
    }
  }
  return {y};
}

void lower_concat(const Node& node, Lowering& out) {
  const int64_t axis = concat_axis(node);
  int64_t done = 0;
  for (const Value* input : node.inputs()) {
    if (input->type.size() == 0) continue;  // its other axes may have any size
    std::vector<CopyAxis> axes = copy_axes(node.output()->type, input->type);
    axes[axis].count = input->type.dims[axis].value();
    axes[axis].dst.first = std::exchange(done, done + axes[axis].count);
    out.copy(node.output(), input, axes);
  }
}

// Only the float16 kernel joins channels in the middle of a block.
bool concat_works_in(const Node& node, const Layout& layout) {
  const Values& inputs = node.inputs();
  if (!is_image(layout) ||
      !std::ranges::all_of(inputs, [](const Value* input) { return takes_layout(*input); }))
    return false;
  const auto whole_blocks = [&](const Value* input) {
    return input->type.dims[channel_axis(layout)].value() % layout.c0 == 0;
  };
  return concat_axis(node) != channel_axis(layout) || node.output()->type.dtype == DType::f16 ||
         std::all_of(inputs.begin(), inputs.end() - 1, whole_blocks);
}

int64_t split_axis(const Node& node) {
  return axis_in(node.attr<int64_t>("split_dim"), node.input_type(0).rank());
}

Types infer_split(const Node& node) {
  const Type& x = node.input_type(0);
  const int64_t axis = split_axis(node);
  Types parts;
  Dim total = 0;
  for (const int64_t size : node.attr<Ints>("size_splits")) {
    parts.push_back({x.dtype, x.dims});
    parts.back().dims[axis] = size;
    total = total + size;
  }
  require(!parts.empty() && may_equal(total, x.dims[axis]), "cannot split an axis of {} into {}",
          x.dims[axis].str(), to_string(node.attr<Ints>("size_splits")));
  return parts;
}

void lower_split(const Node& node, Lowering& out) {
  const int64_t axis = split_axis(node);
  int64_t done = 0;
  for (const Value& part : node.outputs) {
    std::vector<CopyAxis> axes = copy_axes(part.type, node.input_type(0));
    axes[axis].src.first = std::exchange(done, done + axes[axis].count);
    out.copy(&part, node.input(0), axes);
  }
}

bool split_works_in(const Node& node, const Layout& layout) {
  const auto whole_blocks = [&](int64_t size) { return size % layout.c0 == 0; };
  return is_image(layout) && (split_axis(node) != channel_axis(layout) ||
                              std::ranges::all_of(node.attr<Ints>("size_splits"), whole_blocks));
}

Cut cut_of(const Node& node, int64_t axis) {
  return cut_of(node.input_type(0).dims[axis], per_axis(node, "begin")[axis], per_axis(node, "end")[axis],
                per_axis(node, "strides")[axis]);
}

Types infer_slice(const Node& node) {
  Type y{node.input_type(0).dtype};
  for (int64_t axis = 0; axis < node.input_type(0).rank(); ++axis)
    y.dims.emplace_back(cut_of(node, axis).count);
  return {y};
}

void lower_slice(const Node& node, Lowering& out) {
  std::vector<CopyAxis> axes = copy_axes(node.output()->type, node.input_type(0));
  int64_t start = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const Cut cut = cut_of(node, axis);
    Placement& source = axes[axis].src;
    if (cut.step == 1) {
      source.first = cut.first.value();
    } else {
      start += source.at(cut.first.value());
      source.stride *= cut.step;
    }
  }
  out.copy(node.output(), node.input(0), axes, 0, start);
}

bool slice_works_in(const Node& node, const Layout& layout) {
  if (!is_image(layout)) return false;
  const Cut cut = cut_of(node, channel_axis(layout));
  return cut.step == 1 && cut.first.value() % layout.c0 == 0;
}

// Before and after each axis.
std::vector<Span> pads_of(const Node& node) {
  const Dims pads = known_dims(*node.input(1));
  const int64_t rank = node.input_type(0).rank();
  require(std::ssize(pads) == 2 * rank, "{} pads do not fit a tensor of rank {}", pads.size(), rank);
  const bool paired = node.attr<bool>("paddings_contiguous");
  std::vector<Span> result;
  result.reserve(rank);
  for (int64_t i = 0; i < rank; ++i)
    result.push_back(paired ? Span{pads[2 * i], pads[2 * i + 1]} : Span{pads[i], pads[rank + i]});
  return result;
}

Types infer_pad(const Node& node) {
  const auto& mode = node.attr<std::string>("mode");
  support(mode == "constant" || mode == "edge" || mode == "reflect", "there is no padding mode {}", mode);
  Type y{node.input_type(0).dtype, node.input_type(0).dims};
  const Value* fill = node.input(2);
  require(fill == nullptr || (fill->type.dtype == y.dtype && product(fill->type.dims) == 1),
          "the value to pad with must be one element of the input's type");
  const std::vector<Span> pads = pads_of(node);
  for (size_t axis = 0; axis < pads.size(); ++axis) {
    require(least(pads[axis].begin, pads[axis].end).bounds().high >= 0, "a pad is negative");
    const int64_t most = std::max<int64_t>(greatest(pads[axis].begin, pads[axis].end).bounds().low, 0);
    const int64_t needed = mode == "constant" || most == 0 ? 0 : mode == "edge" ? 1 : most + 1;
    require(!y.dims[axis].known() || y.dims[axis].value() >= needed, "axis {} is too short to {} pad", axis,
            mode);
    y.dims[axis] = y.dims[axis] + pads[axis].begin + pads[axis].end;
  }
  return {y};
}

void lower_pad(const Node& node, Lowering& out) {
  const Value* y = node.output();
  const auto& mode = node.attr<std::string>("mode");
  if (mode == "constant" && node.input(2) == nullptr) {
    out.emit(Clear{y->type.byte_size()}, {y});
  } else if (mode == "constant") {
    out.copy(y, node.input(2), {{{y->type.byte_size() / size_of(y->type.dtype), {1}, {0}}}});
  }

  const std::vector<Span> pads = pads_of(node);
  std::vector<CopyAxis> axes = copy_axes(y->type, node.input_type(0));
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].count = node.input_type(0).dims[i].value();
    axes[i].dst.first = pads[i].begin.value();
  }
  out.copy(y, node.input(0), axes);
  if (mode == "constant") return;

  // The filled part grows an axis at a time, from itself.
  for (CopyAxis& axis : axes) axis.src = axis.dst;
  const int64_t mirror = mode == "reflect" ? 1 : 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t before = pads[i].begin.value();
    const int64_t after = pads[i].end.value();
    const Placement whole = axes[i].dst.from(-before);
    const int64_t end = before + axes[i].count;
    axes[i] = {before, whole, {-mirror * whole.stride}};
    out.copy(y, y, axes, 0, whole.at(before + mirror * before));
    axes[i] = {after, whole.from(end), {-mirror * whole.stride}};
    out.copy(y, y, axes, 0, whole.at(end - 1 - mirror));
    axes[i] = {end + after, whole, whole};
  }
}

bool pad_works_in(const Node& node, const Layout& layout) {
  const bool fixed_fill = node.input(2) == nullptr || node.input(2)->constant() != nullptr;
  const int64_t channels = channel_axis(layout);
  return is_image(layout) && fixed_fill &&
         node.output()->type.dims[channels] == node.input_type(0).dims[channels];
}

Types infer_tile(const Node& node) {
  Type y{node.input_type(0).dtype, node.input_type(0).dims};
  const Ints& repeats = per_axis(node, "multiples");
  for (size_t i = 0; i < repeats.size(); ++i) y.dims[i] = y.dims[i] * repeats[i];
  return {y};
}

void lower_tile(const Node& node, Lowering& out) {
  std::vector<CopyAxis> axes;
  const std::vector<CopyAxis> whole = copy_axes(node.output()->type, node.input_type(0));
  for (size_t i = 0; i < whole.size(); ++i) {
    const int64_t size = node.input_type(0).dims[i].value();
    axes.push_back({node.attr<Ints>("multiples")[i], {size * whole[i].dst.stride}, {0}});
    axes.push_back({size, whole[i].dst, whole[i].src});
  }
  std::erase_if(axes, [](const CopyAxis& axis) { return axis.count == 1; });
  support(axes.size() <= max_loops, "too many axes are tiled at once");
  out.copy(node.output(), node.input(0), axes);
}

Types infer_expand(const Node& node) {
  const auto& shape = node.attr<Ints>("shape");
  return {{node.input_type(0).dtype, broadcast(node.input_type(0).dims, {shape.begin(), shape.end()})}};
}

void lower_expand(const Node& node, Lowering& out) {
  const Type& y = node.output()->type;
  const Ints strides = broadcast_strides(node.input_type(0).sizes(), y.rank());
  std::vector<CopyAxis> axes = copy_axes(y, y);
  for (size_t i = 0; i < axes.size(); ++i) axes[i].src = {strides[i]};
  out.copy(node.output(), node.input(0), axes);
}

constexpr OpDef ops[] = {
    {"TransposeD(x) -> (y) perm=[]", Kind::move, infer_transpose, lower_transpose, nullptr, transpose_weight},
    {"ConcatD(x*) -> (y) concat_dim=0 N=1", Kind::move, infer_concat, lower_concat, concat_works_in},
    {"SplitVD(x) -> (y*) size_splits=[] split_dim=0 num_split=1", Kind::move, infer_split, lower_split,
     split_works_in},
    {"StridedSliceD(x) -> (y) begin=[] end=[] strides=[] begin_mask=0 end_mask=0 ellipsis_mask=0 "
     "new_axis_mask=0 "
     "shrink_axis_mask=0",
     Kind::move, infer_slice, lower_slice, slice_works_in},
    {"PadV3(x, paddings, constant_values?) -> (y) mode='constant' paddings_contiguous=true", Kind::move,
     infer_pad, lower_pad, pad_works_in},
    {"TileD(x) -> (y) multiples=[]", Kind::move, infer_tile, lower_tile},
    {"ExpandD(x) -> (y) shape=[]", Kind::move, infer_expand, lower_expand},
};

}  // namespace

std::span<const OpDef> move_ops() { return ops; }

}  // namespace omforge
