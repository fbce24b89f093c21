// What passes need to know of the fused attention operator.
#pragma once

#include "ops/op.h"

namespace omforge {

inline bool is_attention(const Node& node) { return node.is("PromptFlashAttention"); }

// The bias is added to scores in float32, so it may keep that type when the other inputs are narrowed.
inline bool is_attention_bias(const Node& node, size_t slot) { return slot == 3 && is_attention(node); }

// The batch, heads, queries and keys, which the bias broadcasts to.
Dims score_dims(const Node& node);

}  // namespace omforge
