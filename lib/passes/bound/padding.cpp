#include "passes/bound/padding.h"

#include "exec/sizes.h"

namespace omforge::bound {

void need(bool holds, std::string_view otherwise) {
  if (!holds) throw NotFixed(std::string(otherwise));
}

Ints room_for(const Type& type) {
  constexpr double most_elements = 0x1p28;
  Ints sizes = type.largest().sizes();
  double elements = 1;
  for (const int64_t size : sizes) elements *= static_cast<double>(size);
  need(type.fixed() || elements <= most_elements, "the size of its result has no useful bound");
  return sizes;
}

Term Padding::size(const Dim& dim) {
  return spell(*this, dim, [&](const Factor& factor) -> Value* {
    if (const auto holder = padded_.values.find(factor.holder); holder != padded_.values.end())
      return element_of(*this, holder->second, factor.index);
    need(padded_.symbols.contains(factor.name), "the size of its result cannot be told");
    return padded_.symbols[factor.name];
  });
}

Term Padding::in(size_t slot) {
  return term(node.input(slot) != nullptr ? padded_.values[node.input(slot)->id] : nullptr);
}

Values Padding::inputs() {
  Values values;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) values.push_back(in(slot));
  return values;
}

Term Padding::places(int64_t count, int64_t axis, int64_t rank) {
  Ints sizes(rank - axis, 1);
  sizes[0] = count;
  return term(iota(count)).reshape(sizes);
}

Term Padding::pick(Term x, int64_t axis, Term indices) {
  const int64_t last = x.size(axis) - 1;
  if (last < 0) return resized(x, axis, indices->type.size());
  return term(gather(x, indices.then("ClipByValue", 0, last), axis));
}

Term Padding::resized(Term x, int64_t axis, int64_t length) {
  const int64_t now = x.size(axis);
  Ints pads(2 * x->type.rank());
  pads[2 * axis + 1] = std::max<int64_t>(length - now, 0);
  return term(pad(x.slice(axis, {0, std::min(now, length)}), pads));
}

Term Padding::masked(Term x, const Dims& dims, double fill, const Ints& axes) {
  const int64_t rank = x->type.rank();
  for (const int64_t given : axes.empty() ? count_up(0, rank) : axes) {
    const int64_t axis = axis_in(given, rank);
    if (!dims[axis].known())
      x = x.where(places(x.size(axis), axis, rank).then("Less", size(dims[axis])), fill);
  }
  return x;
}

Term Padding::stretched(size_t slot, const Dims& dims) {
  Term x = in(slot);
  for (int64_t axis = 0; axis < x->type.rank(); ++axis) {
    const Dim& own = dims_in(slot)[axis];
    const Dim& wanted = dims.end()[axis - x->type.rank()];
    if (own != 1 && own != wanted)
      x = pick(x, axis, places(wanted.bounds().high).then("Minimum", size(own - 1)));
  }
  return x;
}

}  // namespace omforge::bound
