// Reading by indices that are data.
#pragma once

#include "core/kernel.h"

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

}  // namespace omforge
