// Windows over each channel alone: pooling, and depthwise convolution, which is a weighted pooling.
#pragma once

#include "core/window.h"

namespace omforge {

// Operands: result, image; and when weighted, the filter and an optional bias.
struct Pool {
  enum class Kind : uint8_t {
    max,
    average,         // of the cells inside the image
    padded_average,  // of the cells inside the image and its padding
    weighted,
  };

  Kind kind = Kind::max;
  DType bias = DType::f32;
  Image result, image;
  Window window[3];
  Filter filter;

  Work work() const;
  Status run(const Call& call) const;
};

}  // namespace omforge
