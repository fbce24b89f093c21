#include "ops/reformat.h"

#include <numeric>

#include "ops/lowering.h"

namespace omforge {
namespace {

// Channels first and channels last, for the blocked format that stores both alike.
std::optional<Format> other_origin(Format origin) {
  using enum Format;
  for (const auto& [first, last] : {std::pair(nchw, nhwc), std::pair(ncdhw, ndhwc)}) {
    if (origin == first || origin == last) return origin == first ? last : first;
  }
  return std::nullopt;
}

Ints order_between(Format from, Format to) {
  Ints order;
  for (const char letter : name_of(to)) order.push_back(static_cast<int64_t>(name_of(from).find(letter)));
  return order;
}

}  // namespace

bool same_bytes(const Type& a, const Type& b) {
  if (a.dtype != b.dtype || a.dims != b.dims) return false;
  const int64_t bytes = a.size() * size_of(a.dtype);
  if (a.byte_size() != bytes || b.byte_size() != bytes) return false;  // padding would have to be cleared
  const std::vector<Placement> in_a = placements(a), in_b = placements(b);
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    for (const int64_t index : {int64_t{1}, in_a[axis].block, in_b[axis].block}) {
      if (index < a.dims[axis].value() && in_a[axis].at(index) != in_b[axis].at(index)) return false;
    }
  }
  return true;
}

std::optional<Layout> transposed_layout(const Layout& layout, const Ints& order, bool backwards) {
  const std::optional<Format> origin = other_origin(layout.origin);
  if (!origin || (layout.format != Format::nc1hwc0 && layout.format != Format::ndc1hwc0)) return std::nullopt;
  if (order != (backwards ? order_between(*origin, layout.origin) : order_between(layout.origin, *origin)))
    return std::nullopt;
  return Layout{layout.format, *origin, layout.c0};
}

Ints reformat_order(const Node& node) {
  const Layout& from = node.input_type(0).layout;
  const Layout& to = node.output()->type.layout;
  if (!from.plain() && !to.plain() && other_origin(from.origin) == to.origin)
    return order_between(from.origin, to.origin);
  Ints order(node.input_type(0).rank());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Types infer_reformat(const Node& node) {
  require(node.outputs.size() == 1, "it needs the type of its result");
  const Type& x = node.input_type(0);
  const Layout& layout = node.output()->type.layout;
  const Ints order = reformat_order(node);
  Type y{x.dtype, {}, layout};
  for (const int64_t axis : order) y.dims.push_back(x.dims.at(axis));
  require(Storage::suits(layout, y.sizes()) &&
              (transposed_layout(x.layout, order, /*backwards=*/false) == layout || same_bytes(x, y)),
          "{} does not lie as {} does", y.str(), x.str());
  return {y};
}

}  // namespace omforge
