// The parts that the attention operators of several domains share.
#pragma once

#include "import/onnx/node.h"

namespace omforge::onnx {

// [batch, length, heads * size] as [batch, heads, length, size], and back. Rank 4 has been split already.
Term split_heads(Term x, int64_t heads);
Term join_heads(Term x);

// A product by heads. Where the right has fewer, each serves a group of the left's.
Term product_by_heads(SourceNode& n, Term left, Term right);

// The scaled products of queries and keys. A scale of 0 stands for the usual one.
Term attention_scores(SourceNode& n, Term queries, Term keys, double scale);

}  // namespace omforge::onnx
