// The strided-copy engine. Every cast, layout change, transpose, slice and weight goes through it.
#pragma once

#include <initializer_list>
#include <span>

#include "core/kernel.h"
#include "core/nest.h"

namespace omforge {

// Operands: destination, source.
struct Copy {
  enum Array : size_t { dst, src, scale };

  DType to = DType::f32;
  DType from = DType::f32;
  Nest<3> nest;  // the destination's strides are positive

  // With `factors`, each element is multiplied in float32 on the way. An 8-bit integer first loses its entry
  // in `zeros`, which lie as the factors do. Where that or a cast between float16 and float32 happens,
  // returns the largest magnitude before rounding, which may count short gaps between the elements read.
  float operator()(void* destination, const void* source, const float* factors = nullptr,
                   const float* zeros = nullptr) const;

  // Visits the parts of this copy that write to a range of the destination's elements.
  void clip(Range window, Callback<const Copy&> visit) const;

  Work work() const;
  Status run(const Call& call) const;
};

// Writes zeros. Operand: destination.
struct Clear {
  int64_t bytes = 0;

  Work work() const;
  Status run(const Call& call) const;
};

// Where an array keeps the indices of one axis, which it may cut into blocks.
struct Placement {
  int64_t stride = 0;
  int64_t block = 0;  // 0: not cut
  int64_t block_stride = 0;
  int64_t first = 0;  // the array's index that counts as 0

  constexpr int64_t at(int64_t index) const {
    index += first;
    return block == 0 ? index * stride : index / block * block_stride + index % block * stride;
  }

  constexpr Placement from(int64_t index) const { return {stride, block, block_stride, first + index}; }
};

// An axis to copy along.
struct CopyAxis {
  int64_t count = 1;
  Placement dst;
  Placement src;
  int64_t scale_stride = 0;
};

// Extends `base` by the axes. Partial blocks need copies of their own, so there may be several.
void for_each_copy(const Copy& base, std::span<const CopyAxis> axes, Callback<const Copy&> visit);

// A place in an array of any type.
template <class Byte>
struct Cursor {
  Byte* data;
  DType dtype;

  Cursor(Byte* base, DType type, int64_t offset = 0) : data(base + offset * size_of(type)), dtype(type) {}
  template <class T>
  Cursor(T* typed)  // NOLINT(google-explicit-constructor)
      : data(reinterpret_cast<Byte*>(typed)), dtype(dtype_of<std::remove_const_t<T>>) {}
};

// How kernels move a tile between a tensor and their scratch.
void copy(Cursor<std::byte> to, Cursor<const std::byte> from, std::initializer_list<CopyAxis> axes);

// How convolutions, products and pooling must write their first operand, so that they can head a group. The
// rows follow each other in the result, and the columns are its channels and contiguous in the source.
inline void deliver(const Call& call, Cursor<std::byte> to, Cursor<const std::byte> from,
                    const CopyAxis& rows, const CopyAxis& columns) {
  if (call.output_stage == nullptr) return copy(to, from, {rows, columns});
  const int64_t offset = (to.data - call.operand[0]) / size_of(to.dtype) + rows.dst.at(0);
  const Range channels{columns.dst.first, columns.dst.first + columns.count};
  (*call.output_stage)({from.data, from.dtype, rows.src.stride, offset, rows.count, channels});
}

}  // namespace omforge
