// Fixed shapes for a model whose sizes vary only inside it, and within bounds.
#pragma once

#include "ir/graph.h"

namespace omforge {

// Gives every tensor room for its largest size. The true sizes become data, which keep the spare elements out
// of the results. Throws NotFixed, and leaves the nodes as they were, if that cannot be done.
Graph with_fixed_shapes(Graph& graph);

}  // namespace omforge
