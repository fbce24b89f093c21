// Matrix products and convolutions. They read plain and blocked layouts in place, and sum in float32.
#pragma once

#include "core/window.h"

namespace omforge {

struct Matrix {
  DType dtype = DType::f32;
  Placement rows;
  Placement columns;
};

// Operands: result, left, right, and an optional bias for each column.
struct MatMul {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  Matrix result, left, right;
  DType bias = DType::f32;
  Nest<3> batch;  // over the three matrices

  Work work() const;
  Status run(const Call& call) const;
};

// Operands: result, image, filter, and an optional bias for each output channel.
struct Convolution {
  DType bias = DType::f32;
  bool transposed = false;
  Image result, image;
  Filter filter;
  Window window[3];  // depth, height, width

  Work work() const;
  Status run(const Call& call) const;
};

}  // namespace omforge
