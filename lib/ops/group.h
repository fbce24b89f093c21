// Groups: nodes that stand for several others and run as one launch. A group's `members` are a graph whose
// inputs and outputs are the group's.
#pragma once

#include "ops/op.h"
#include "ops/tiling.h"

namespace omforge {

inline constexpr std::string_view group_op = "AutomaticBufferFusionOp";

// A group's members in order, without the inputs and outputs. Any other node stands for itself.
std::vector<const Node*> members_of(const Node& node);

// Replaces nodes, given in an order in which they can run, by a group in the place of the last. It has the
// name of the last that is no conversion. Other nodes may be out of order afterwards.
Node& make_group(Graph& graph, std::span<Node* const> nodes, std::string_view pass_name);

// Whether the node still works when an output lies exactly over this input.
bool may_overwrite(const Node& node, const Value& input, const Value& output);

void lower_group(const Node& node, Lowering& out);

}  // namespace omforge
