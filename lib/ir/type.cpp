#include "ir/type.h"

#include "support/text.h"

namespace omforge {

Type Type::largest(int64_t cap) const {
  Type type = *this;
  for (Dim& dim : type.dims) {
    if (!dim.known()) dim = std::min(dim.bounds().high, cap);
  }
  return type;
}

Ints Type::sizes() const { return values_of(dims); }

int64_t Type::size() const { return product(dims).value(); }

Storage Type::storage() const {
  ensure(rank() <= max_rank, "a tensor with a layout has too many axes");
  int64_t sizes[max_rank] = {};
  for (size_t axis = 0; axis < dims.size(); ++axis) sizes[axis] = dims[axis].value();
  return {layout, {sizes, dims.size()}};
}

Ints Type::stored_sizes() const {
  if (layout.plain()) return sizes();
  const Storage stored = storage();
  return {stored.shape().begin(), stored.shape().end()};
}

int64_t Type::byte_size() const { return (layout.plain() ? size() : storage().elements()) * size_of(dtype); }

Ints shown_sizes(const Dims& dims) {
  Ints sizes;
  sizes.reserve(dims.size());
  for (const Dim& dim : dims) sizes.push_back(dim.known() ? dim.value() : -1);
  return sizes;
}

std::optional<int64_t> largest_byte_size(const Type& type) {
  const auto has_no_limit = [](const Dim& dim) {
    return !dim.known() && dim.bounds().high >= Dim::unlimited;
  };
  if (std::ranges::any_of(type.dims, has_no_limit) || product(type.dims).bounds().high > int64_t{1} << 44)
    return std::nullopt;
  return type.largest().byte_size();
}

std::string with_ranges(const Type& type) {
  const auto shown = [](const Dim& dim) {
    const auto [low, high] = dim.bounds();
    return dim.known() ? dim.str() : high >= Dim::unlimited ? "-1" : fmt::format("{}~{}", low, high);
  };
  return type.fixed() ? type.str() : fmt::format("{}[{}]", name_of(type.dtype), join(type.dims, ",", shown));
}

bool may_match(const Type& a, const Type& b) {
  return a.dtype == b.dtype && a.layout == b.layout && std::ranges::equal(a.dims, b.dims, may_equal);
}

std::string Type::str() const {
  std::string text = std::string(name_of(dtype)) + to_string(dims);
  if (layout.plain()) return text;
  const std::string groups = layout.groups == 1 ? "" : fmt::format(",{}", layout.groups);
  return fmt::format("{}@{}({},{}{})", text, name_of(layout.format), name_of(layout.origin), layout.c0,
                     groups);
}

}  // namespace omforge
