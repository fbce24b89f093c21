// What passes need to know of branches and loops.
#pragma once

#include "ir/graph.h"

namespace omforge {

// The value that an input of the node's subgraphs stands for. A branch reads its node's inputs, after the
// selector. A loop keeps its state in the outputs.
inline const Value* outer_value(const Node& node, size_t subgraph_input) {
  return node.is("While") ? &node.outputs[subgraph_input] : node.input(subgraph_input + 1);
}

}  // namespace omforge
