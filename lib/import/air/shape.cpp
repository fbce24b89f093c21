// Operators that only move elements.
#include "import/air/node.h"
#include "import/forms.h"

namespace omforge::air {
namespace {

Values reshape(SourceNode& n) {
  const int64_t first = n.integer("axis");
  const int64_t count = n.integer("num_axes", -1);
  if (first == 0 && count == -1) return {n.reshape_by(n.input(), n.input(1), n.flag("allowzero"))};
  const int64_t start = axis_in(first, n.rank() + 1);
  const Dims rest = count < 0 ? Dims{} : part(part(n.shape(), start), count);
  return {
      n.in(0).reshape(reshaped(n.shape(), joined({part(n.shape(), 0, start), n.sizes_in(1), rest}), false))};
}

Values flatten(SourceNode& n) {
  const int64_t axis = n.integer("axis", 1);
  return {n.in(0).reshape({product(part(n.shape(), 0, axis)), product(part(n.shape(), axis))})};
}

Values flatten_range(SourceNode& n) {
  const int64_t first = axis_in(n.integer("axis", 1), n.rank());
  const int64_t end = axis_in(n.integer("end_axis", -1), n.rank()) + 1;
  return {n.in(0).reshape(
      joined({part(n.shape(), 0, first), {product(part(n.shape(), first, end))}, part(n.shape(), end)}))};
}

Ints given_axes(const SourceNode& n) {
  return has_input(n, 1) ? n.fixed(1).ints() : n.integers("axis", n.integers("axes"));
}

// An axis that is named but longer than 1 stays, as in PyTorch.
Values squeeze(SourceNode& n) {
  Ints axes = given_axes(n);
  if (axes.empty()) return {squeezed(n.in(0), axes)};
  std::erase_if(axes, [&](int64_t axis) { return !may_equal(n.in(0).dim(axis), 1); });
  return {axes.empty() ? n.in(0) : squeezed(n.in(0), axes)};
}

Values unsqueeze(SourceNode& n) { return {unsqueezed(n.in(0), given_axes(n))}; }

Values size(SourceNode& n) {
  return {n.cast(n.dim(product(n.shape())), type_attribute(n, "dtype", DType::i32))};
}

Values confusion_transpose(SourceNode& n) {
  const auto reshape = [&](const Term& x) {
    return x.reshape(reshaped(x->type.dims, n.integers("shape"), false));
  };
  const Ints order = n.integers("perm");
  return {n.flag("transpose_first") ? reshape(n.in(0).transpose(order)) : reshape(n.in(0)).transpose(order)};
}

Values slice(SourceNode& n) {
  const auto is_set = [&](Bytes mask) { return n.flag(fmt::format("{}_mask", mask)); };
  Value* const steps = has_input(n, 4) ? n.input(4) : n.ints(Ints(n.sizes_in(1).size(), 1));
  if (std::ranges::any_of(std::array{"begin", "end", "ellipsis", "new_axis", "shrink_axis"}, is_set)) {
    support(!has_input(n, 3), "masks together with axes are not supported");
    return as_tensorflow(n, "StridedSlice", {n.input(0), n.input(1), n.input(2), steps});
  }
  return {n.add("StridedSliceV2", {n.input(0), n.input(1), n.input(2), optional_input(n, 3), steps})};
}

// With more repeats than axes, new ones come in front.
Values tile(SourceNode& n) {
  const Dims repeats = n.sizes_in(1);
  const int64_t surplus = std::ssize(repeats) - n.rank();
  const Term x = n.in(0).reshape(joined({Dims(std::max<int64_t>(surplus, 0), 1), n.shape()}));
  return {x.then("Tile", surplus < 0 ? n.dims(joined({Dims(-surplus, 1), repeats})) : n.input(1))};
}

Values pad_by_attributes(SourceNode& n) {
  Value* const fill = n.scalar(static_cast<double>(n.integer("constant_values")), n.dtype());
  return as_own(n, "PadV3", {n.input(), n.reshape(attribute_as_input(n, "paddings"), {2 * n.rank()}), fill});
}

Values triangle(SourceNode& n) {
  const Term offsets = diagonals(n, n.in(0).dim(-2), n.in(0).dim(-1));
  return {n.in(0).where(offsets.then(n.is("Tril") ? "LessEqual" : "GreaterEqual", n.integer("diagonal")), 0)};
}

Values depth_to_space_node(SourceNode& n) {
  n.need_rank(0, 4);
  return with_channels_first(n, channels_are_last(n, true), [&](const Term& x) {
    return depth_to_space(x, n.integer("block_size"), n.text("mode", "DCR") == "DCR");
  });
}

// With channels first, two blocks are for the height and the width.
Values move_blocks(SourceNode& n) {
  if (n.rank() != 4 || n.fixed(1).size() != 2 || channels_are_last(n, true))
    return as_tensorflow(n, n.def().op, n.inputs());
  const Values inputs{n.in(0).transpose({0, 2, 3, 1}), n.input(1), n.input(2)};
  return {n.transpose(as_tensorflow(n, n.def().op, inputs)[0], {0, 3, 1, 2})};
}

Values shuffle_channels(SourceNode& n) { return {shuffled_channels(n.in(0), n.integer("group", 1))}; }

// PyTorch's view of the elements in order. Most only reorder the axes.
Values as_strided(SourceNode& n) {
  const Dims sizes = n.sizes_in(1);
  const Dims strides = n.sizes_in(2);
  require(sizes.size() == strides.size(), "it needs a stride for each size");
  if (all_known(strides) && product(sizes) == product(n.shape())) {
    Ints order = count_up(0, std::ssize(sizes));
    std::ranges::stable_sort(order, std::greater{}, [&](int64_t axis) { return strides[axis].value(); });
    Dims stored;
    Ints back(order.size());
    for (const int64_t axis : order) {
      back[axis] = std::ssize(stored);
      stored.push_back(sizes[axis]);
    }
    const auto is_dense = [&](int64_t axis) {
      return sizes[axis] == 1 || strides[axis] == product(part(stored, back[axis] + 1));
    };
    if (std::ranges::all_of(order, is_dense)) return {n.in(0).reshape(stored).transpose(back)};
  }
  Term places = n.term(n.dim(has_input(n, 3) ? n.size_in(3) : 0));
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    places = places.reshape(joined({places->type.dims, {1}})) + n.term(n.iota(sizes[axis])) * strides[axis];
  return {n.gather(n.in(0).reshape({product(n.shape())}), places, 0)};
}

// NumPy's indexing by arrays. The mask says which axes have one.
Values index_by_tensors(SourceNode& n) {
  Ints mask = n.integers("indices_mask", Ints(std::max<size_t>(n.inputs().size(), 1) - 1, 1));
  mask.resize(n.rank());
  Ints order = count_up(0, n.rank());
  const int64_t count =
      std::ranges::stable_partition(order, [&](int64_t axis) { return mask[axis] != 0; }).begin() -
      order.begin();
  require(count > 0 && count + 1 == std::ssize(n.inputs()), "its mask does not fit its indices");
  for (int64_t i = 1; i <= count; ++i)
    support(n.dtype(i) != DType::boolean, "indexing by a mask is not supported");
  if (count == 1) return {n.gather(n.input(), n.input(1), order[0])};

  Term places = n.term(n.scalar(0, DType::i64));
  for (int64_t i = 0; i < count; ++i) {
    const Dim& size = n.shape()[order[i]];
    places = places * size + n.in(i + 1).cast(DType::i64).then("FloorMod", size);
  }
  const bool adjacent = order[count - 1] - order[0] == count - 1;
  const Term x = adjacent ? n.in(0) : n.in(0).transpose(order);
  const int64_t first = adjacent ? order[0] : 0;
  const Dims& dims = x->type.dims;
  const Dims merged =
      joined({part(dims, 0, first), {product(part(dims, first, first + count))}, part(dims, first + count)});
  return {n.gather(x.reshape(merged), places, first)};
}

constexpr Importer importers[] = {
    {"AsStrided", as_strided},
    {"BatchToSpaceND", move_blocks},
    {"ConfusionTransposeD", confusion_transpose},
    {"DepthToSpace", depth_to_space_node},
    {"Flatten", flatten},
    {"FlattenV2", flatten_range},
    {"IndexByTensor", index_by_tensors},
    {"PadV3D", pad_by_attributes},
    {"Reshape", reshape},
    {"ShuffleChannel", shuffle_channels},
    {"Size", size},
    {"SpaceToBatchND", move_blocks},
    {"Squeeze", squeeze},
    {"SqueezeV2", squeeze},
    {"SqueezeV3", squeeze},
    {"StridedSliceV2", slice},
    {"StridedSliceV3", slice},
    {"Tile", tile},
    {"Tril", triangle},
    {"Triu", triangle},
    {"Unsqueeze", unsqueeze},
    {"UnsqueezeV2", unsqueeze},
    {"UnsqueezeV3", unsqueeze},
};

}  // namespace

std::span<const Importer> shape_importers() { return importers; }

}  // namespace omforge::air
