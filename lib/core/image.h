// Resampling of images.
#pragma once

#include "core/window.h"

namespace omforge {

// How the places of a resized axis map back to the source, as the vendor's two resize operators have it.
struct Sampling {
  bool bilinear = false;
  bool align_corners = false;
  bool half_pixel = false;

  struct Taps {
    int64_t low, high;
    float weight;  // of `high`
  };

  Taps at(int64_t position, int64_t source_size, int64_t result_size) const;
};

// Resizes height and width. Operands: result, image.
struct Resize {
  Sampling sampling;
  Image result, image;

  Work work() const;
  Status run(const Call& call) const;
};

}  // namespace omforge
