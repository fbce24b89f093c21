#include "plan/external.h"

#include <algorithm>
#include <set>

namespace omforge {

void move_weights_out(const Graph& graph, MemoryPlan& plan, bool in_one_block) {
  for_each_node(graph, [&](const Node& node) {
    if (!node.weight) return;
    int64_t& offset = plan.offsets[node.output()->id];
    offset = node.weight->size() > 0 ? external_base + offset : 0;
  });
  plan.weights_end = MemoryPlan().weights_end;
  plan.one_external_block = in_one_block;
}

std::vector<const Value*> external_weights(const Graph& graph, const MemoryPlan& plan) {
  std::vector<const Value*> weights;
  // Looking at the offsets is far quicker than a walk over the graph.
  if (std::ranges::none_of(plan.offsets, [](int64_t offset) { return offset >= external_base; }))
    return weights;
  std::set<int64_t> seen;
  for_each_node(graph, [&](const Node& node) {
    if (node.weight && is_external(plan, *node.output()) && seen.insert(plan.offset(*node.output())).second)
      weights.push_back(node.output());
  });
  return weights;
}

std::vector<const Value*> external_blocks(const Graph& graph, const MemoryPlan& plan) {
  std::vector<const Value*> weights = external_weights(graph, plan);
  if (plan.one_external_block && !weights.empty()) weights.resize(1);
  return weights;
}

}  // namespace omforge
