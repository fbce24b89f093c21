// The Aipp operator. Its `params` are a constant for static AIPP, and an input of the model for dynamic AIPP.
#pragma once

#include "core/aipp.h"
#include "ops/op.h"

namespace omforge {

Aipp aipp_kernel(const Node& node);

// The Aipp node that takes this value as its raw images, if any.
const Node* aipp_reading(const Value& value);

constexpr int64_t aipp_settings_bytes(int64_t images) {
  return static_cast<int64_t>(sizeof(AippBatch) + images * sizeof(AippImage));
}

}  // namespace omforge
