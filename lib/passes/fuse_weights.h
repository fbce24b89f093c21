// The arithmetic by which scales, biases and BatchNorm fold into a convolution or a matrix product.
#pragma once

#include "ir/graph.h"

namespace omforge {

// y = x * factor + offset, for each channel. Either list may be empty.
struct Affine {
  Floats factors, offsets;

  // This, and then `next`.
  Affine then(Affine next) const;
};

// What a node does to its input `x`, if that is all it does and its other inputs are constants.
std::optional<Affine> as_affine(const Node& node, const Value& x, int64_t channel_axis);

}  // namespace omforge
