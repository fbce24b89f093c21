// Reductions over any set of axes, and running totals along one.
#pragma once

#include "core/kernel.h"
#include "core/nest.h"

namespace omforge {

// Operands: result, source. Sums of floats are kept in float64 and rounded once.
struct Reduce {
  enum class Kind : uint8_t { sum, mean, product, max, min, arg_max, arg_min };

  Kind kind = Kind::sum;
  DType to = DType::f32;
  DType from = DType::f32;
  Nest<1> kept;     // in the source; the result is contiguous
  Nest<1> reduced;  // in the source

  Work work() const;
  Status run(const Call& call) const;
};

// The running totals along an axis, each rounded once. Operands: result, source.
struct Accumulate {
  enum class Kind : uint8_t { sum, product, log_sum_exp };

  Kind kind = Kind::sum;
  DType dtype = DType::f32;
  bool exclusive = false;  // a total leaves out the element in its own place
  Loop<1> along;
  Nest<1> lines;

  Work work() const;
  Status run(const Call& call) const;
};

}  // namespace omforge
