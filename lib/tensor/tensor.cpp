#include "tensor/tensor.h"

#include "core/kernel.h"
#include "support/error.h"
#include "support/text.h"

namespace omforge {

int64_t element_count(std::span<const int64_t> dims) {
  constexpr int64_t limit = int64_t{1} << 40;  // leaves room to count bytes, padding and cost
  int64_t count = 1;
  bool empty = false;
  for (const int64_t dim : dims) {
    empty |= dim == 0;
    if (dim < 0 || (dim > 0 && __builtin_mul_overflow(count, dim, &count)) || count > limit) {
      fail(Code::invalid_model, "a tensor cannot have the shape {}", to_string(dims));
    }
  }
  return empty ? 0 : count;
}

Ints contiguous_strides(std::span<const int64_t> dims) {
  Ints strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * dims[axis - 1];
  return strides;
}

Ints broadcast_strides(std::span<const int64_t> dims, size_t rank) {
  Ints strides(rank, 0);
  int64_t stride = 1;
  for (size_t back = 1; back <= dims.size(); ++back) {
    const int64_t dim = dims[dims.size() - back];
    if (dim != 1) strides[rank - back] = stride;
    stride *= dim;
  }
  return strides;
}

std::string to_string(std::span<const int64_t> dims) { return "[" + join(dims, ",") + "]"; }

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  const auto block = std::make_shared_for_overwrite<std::byte[]>(bytes + scratch_alignment);
  const size_t skipped = -reinterpret_cast<uintptr_t>(block.get()) % scratch_alignment;
  return {block, block.get() + skipped};
}

Tensor::Tensor(DType type, Ints shape) : dtype(type), dims(std::move(shape)), data(allocate(byte_size())) {}

}  // namespace omforge
