// Reductions over any set of axes.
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

}  // namespace omforge
