#include "ops/shapes.h"

#include "support/error.h"

namespace omforge {

int64_t axis_in(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "there is no axis {} in a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

std::vector<bool> axis_set(const Ints& axes, int64_t rank) {
  std::vector<bool> named(rank);
  for (const int64_t axis : axes) {
    require(!named[axis_in(axis, rank)], "axis {} is named twice", axis);
    named[axis_in(axis, rank)] = true;
  }
  return named;
}

Extents around_axis(std::span<const int64_t> sizes, int64_t axis) {
  return {element_count(sizes.first(axis)), sizes[axis], element_count(sizes.subspan(axis + 1))};
}

Dims broadcast(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Dims result = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Dim& dim = result[a.size() - b.size() + i];
    if (b[i] == 1) continue;
    if (dim != 1 && !may_equal(dim, b[i])) {
      fail(Code::invalid_model, "the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
    if (dim == 1 || b[i].known()) dim = b[i];
  }
  return result;
}

Dims reshaped(const Dims& from, const Ints& target, bool literal_zero) {
  const auto need = [&](bool holds) {
    if (!holds) fail(Code::invalid_model, "cannot reshape {} to {}", to_string(from), to_string(target));
  };
  need(std::ranges::count(target, -1) <= 1);
  Dims dims;
  for (const int64_t size : target) {
    const bool copied = size == 0 && !literal_zero;
    need(size >= -1 && (!copied || dims.size() < from.size()));
    dims.push_back(copied ? from[dims.size()] : size == -1 ? 1 : size);
  }
  if (const auto free = std::ranges::find(target, -1); free != target.end()) {
    need(product(dims) != 0);
    dims[free - target.begin()] = product(from) / product(dims);
  }
  need(may_equal(product(dims), product(from)));
  return dims;
}

Ints constant_ints(const Node& node, size_t slot) {
  const Weight* weight = node.input(slot)->constant();
  support(weight != nullptr, "the input {} must be a constant", node.op->inputs[slot].name);
  return weight->ints();
}

std::vector<Type> infer_given(const Node& node) {
  std::vector<Type> types;
  types.reserve(node.outputs.size());
  for (const Value& output : node.outputs) types.push_back(output.type);
  return types;
}

DType common_dtype(const Node& node, size_t first) {
  const DType dtype = node.input_type(first).dtype;
  for (size_t slot = first; slot < node.inputs().size(); ++slot) {
    const DType other = node.input(slot) != nullptr ? node.input_type(slot).dtype : dtype;
    require(other == dtype, "the inputs have different types, {} and {}", name_of(dtype), name_of(other));
  }
  return dtype;
}

void need_short_floats(const Node& node, DType dtype) {
  support(is_float(dtype) && dtype != DType::f64, "{} does not take {}", node.op->name, name_of(dtype));
}

Windows::Windows(const Ints& spatial_sizes, const Ints& strides, const Ints& dilations, const Ints& pads)
    : rank(std::ssize(spatial_sizes)) {
  require(
      std::ssize(strides) == rank + 2 && std::ssize(dilations) == rank + 2 && std::ssize(pads) == 2 * rank,
      "the strides, dilations or pads do not fit a window of {} axes", rank);
  constexpr int64_t limit = 1 << 24;  // so that positions cannot overflow
  for (int64_t i = 0; i < rank; ++i) {
    const Window window{spatial_sizes[i], strides[i + 2], dilations[i + 2], pads[2 * i], pads[2 * i + 1]};
    const auto [least, most] = std::minmax({window.size, window.stride, window.dilation});
    require(least >= 1 && most < limit, "a window's size, stride and dilation must be from 1 to {}", limit);
    const auto [least_pad, most_pad] = std::minmax(window.pad_before, window.pad_after);
    require(least_pad >= 0 && most_pad < limit, "a window's pads must be from 0 to {}", limit);
    axes[3 - rank + i] = window;
  }
}

Dim Windows::positions(int64_t i, const Dim& size, bool round_up) const {
  const Window& window = (*this)[i];
  const int64_t reach = (window.size - 1) * window.dilation + 1;
  const Dim room = size + (window.pad_before + window.pad_after - reach);
  Dim count = (room + (round_up ? window.stride - 1 : 0)) / window.stride + 1;
  if (!count.known()) return count;
  require(count.value() > 0, "a window of {} does not fit an axis of {}", reach, size.value());
  // Rounding up never adds a window that starts beyond the image.
  return round_up && window.place(count.value() - 1, 0) >= size.value() ? count - 1 : count;
}

}  // namespace omforge
