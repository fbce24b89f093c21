// Constant folding, by the same kernels that run the model.
#pragma once

#include "ir/graph.h"

namespace omforge {

// The node's results, or none if an input is not constant, storing them would inflate the model, or the
// Allowance for folding is spent.
std::vector<Weight> fold(const Node& node);

// The results of a node of fixed shapes on constants, whatever their size.
std::vector<Weight> compute(const Node& node, bool reproducible);

}  // namespace omforge
