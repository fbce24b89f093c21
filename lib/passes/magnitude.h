// How large a constant's values are. The arithmetic is exact enough to be the same on every machine.
#pragma once

#include "tensor/weight.h"

namespace omforge {

// Zeros and infinities are left out, since float16 has them too.
struct Magnitude {
  double typical = 1;  // the geometric mean, which a few dead or wild channels do not move
  double least = 0;
  double peak = 0;
};

Magnitude measure(const Weight& weight);

// What a layer's weights are like, from their two ends, whose pages parsing has already touched.
struct Sample {
  double size;  // their root mean square; a low guess unless they are even
  bool even;    // as random weights are, whose effect on a signal's size can be predicted
};

Sample sample(const Weight& weight);

}  // namespace omforge
