// Constants that lie in files beside the model (--external_weight). The runtime gives each file a block of
// memory.
#pragma once

#include "plan/plan.h"

namespace omforge {

// Their offsets start here, among the addresses that the runtime keeps for variables.
inline constexpr int64_t external_base = int64_t{1} << 37;

inline bool is_external(const MemoryPlan& plan, const Value& value) {
  return value.constant() != nullptr && plan.offset(value) >= external_base;
}

// Takes every constant out of the plan's weights. It must come before any other weight is added. In one
// block they keep the distances that they have in the plan.
void move_weights_out(const Graph& graph, MemoryPlan& plan, bool in_one_block);

// One for each offset, in the graph's order.
std::vector<const Value*> external_weights(const Graph& graph, const MemoryPlan& plan);

// Those of them that begin a block.
std::vector<const Value*> external_blocks(const Graph& graph, const MemoryPlan& plan);

}  // namespace omforge
