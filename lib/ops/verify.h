// The verifier: what must hold of every graph, after every pass.
#pragma once

#include "ir/graph.h"

namespace omforge {

// Checks order, use lists, signatures, layouts, and that stored types agree with the shape rules.
// It reads no weights but the small constants that shape rules read.
void verify(const Graph& graph);

// A graph from its text form, exactly as written: nothing is folded.
Graph parse_graph(std::string_view text);

}  // namespace omforge
