// One entry of --singleop as a graph.
#pragma once

#include "driver/modes/single_op_file.h"
#include "ir/graph.h"

namespace omforge {

// Its inputs and outputs have the entry's types and dims, but no layouts yet.
Graph single_op_graph(const SingleOp& op);

// A ModelDef with the attributes by which the runtime matches a call to the file.
std::string single_op_attributes(const SingleOp& op);

}  // namespace omforge
