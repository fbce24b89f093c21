// The type of a tensor in the graph.
#pragma once

#include <optional>

#include "core/layout.h"
#include "ir/dim.h"
#include "tensor/tensor.h"

namespace omforge {

struct Type {
  DType dtype = DType::f32;
  Dims dims;  // as the model sees them, whatever the layout
  Layout layout;

  static Type of(DType dtype, Sizes sizes, const Layout& layout = {}) {
    return {dtype, std::move(sizes), layout};
  }

  int64_t rank() const { return std::ssize(dims); }
  bool operator==(const Type&) const = default;

  bool fixed() const { return all_known(dims); }
  // With each dim at its upper bound, and at `cap` at most.
  Type largest(int64_t cap = Dim::unlimited) const;

  // These throw NotFixed unless the type is fixed.
  Ints sizes() const;
  int64_t size() const;
  Storage storage() const;
  Ints stored_sizes() const;
  int64_t byte_size() const;  // with padding

  // "float16[1,3,8,8]@NC1HWC0(NCHW,16)"
  std::string str() const;
};

// As files have them: -1 where a size is not fixed.
Ints shown_sizes(const Dims& dims);

// Nothing if some size has no limit, or none that a memory could reach.
std::optional<int64_t> largest_byte_size(const Type& type);

// "float32[1~8,3,-1]", as --input_shape has it.
std::string with_ranges(const Type& type);

// False only if the two are known to differ.
bool may_match(const Type& a, const Type& b);

}  // namespace omforge
