// A row-major array in memory.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/cast.h"

namespace omforge {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;

// Refuses negative dims, and sizes that no device could hold.
int64_t element_count(std::span<const int64_t> dims);
Ints contiguous_strides(std::span<const int64_t> dims);
// The strides with which an array of `dims` is read as one of a higher rank, by NumPy's rules.
Ints broadcast_strides(std::span<const int64_t> dims, size_t rank);
inline Ints without_ones(Ints sizes) {
  std::erase(sizes, 1);
  return sizes;
}

// "[1,3,224,224]"
std::string to_string(std::span<const int64_t> dims);

// Aligned memory whose contents are not set.
std::shared_ptr<std::byte> allocate(int64_t bytes);

// Copies share their elements.
struct Tensor {
  DType dtype = DType::f32;
  Ints dims;
  std::shared_ptr<std::byte> data;

  Tensor() = default;
  Tensor(DType type, Ints shape);

  int64_t size() const { return element_count(dims); }
  int64_t byte_size() const { return size() * size_of(dtype); }
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(data.get()), static_cast<size_t>(byte_size())};
  }
};

}  // namespace omforge
