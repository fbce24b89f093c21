// Reading and writing by indices that are data, and finding such indices.
#pragma once

#include "core/kernel.h"
#include "core/nest.h"

namespace omforge {

// Picks slices along one axis. Operands: result, source, indices, which may count from the end.
struct Gather {
  DType index_dtype = DType::i64;
  int64_t outer = 0;
  int64_t axis_size = 0;
  int64_t indices = 0;
  int64_t slice_bytes = 0;

  Work work() const;
  Status run(const Call& call) const;
};

// How a list of entries, each a tuple of indices, names slices of a tensor. Indices may count from the end.
struct Lookup {
  DType dtype = DType::f32;
  DType index_dtype = DType::i64;
  int64_t slice = 1;  // elements
  int64_t tuple = 1;  // indices
  Nest<1> entries;    // where each starts from in the tensor, before its indices are added
  Loop<1> axes[max_rank] = {};

  // The offset of an entry's slice, or -1 if an index is out of range.
  int64_t find(const std::byte* indices, int64_t entry) const;
};

// Operands: result, source, indices.
struct GatherAt {
  Lookup lookup;

  Work work() const;
  Status run(const Call& call) const;
};

// Writes the slices of some entries. They may meet in one place, so they go in order, as a single unit.
// Operands: result, which already holds the data; indices; updates.
struct ScatterAt {
  enum class Combine : uint8_t { replace, add, multiply, max, min };

  Combine combine = Combine::replace;
  Range entries;
  Lookup lookup;

  Work work() const;
  Status run(const Call& call) const;
};

// The extreme elements along an axis, in order. Of equals the first wins, and NaN is the largest of all.
// Operands: values, their int32 indices, source.
struct TopK {
  DType dtype = DType::f32;
  bool largest = true;
  int64_t outer = 0, length = 0, inner = 0;  // the source's sizes before, along and after the axis
  int64_t k = 0;

  Work work() const;
  Status run(const Call& call) const;
};

}  // namespace omforge
