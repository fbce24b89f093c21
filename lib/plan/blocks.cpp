#include "plan/blocks.h"

#include <unordered_set>
#include <utility>

#include "ops/control.h"
#include "ops/op.h"
#include "plan/plan.h"

namespace omforge {

Block& Block::root() {
  Block* top = this;
  int64_t distance = 0;
  for (; top->host != nullptr; top = top->host) distance += top->offset;
  for (Block* block = this; block != top;) {
    distance -= std::exchange(block->offset, distance);
    block = std::exchange(block->host, top);
  }
  return *top;
}

Schedule::Schedule(const Graph& graph) : block_of(graph.value_count()) {
  size_t count = 0;
  for_each_node(graph, [&](const Node& node) { count += node.weight ? 0 : node.outputs.size(); });
  blocks.reserve(count);
  trace(graph, /*is_root=*/true);
}

void Schedule::trace(const Graph& graph, bool is_root) {
  const std::unordered_set<const Value*> results(graph.outputs().begin(), graph.outputs().end());
  const auto keep_alive = [&](const Value* value) {
    if (Block* const block = value != nullptr ? block_of[value->id] : nullptr)
      block->own.last = block->whole.last = std::ssize(steps) - 1;
  };
  for (const Node& node : graph) {
    if (node.weight) continue;
    steps.push_back(&node);
    for (const Value& output : node.outputs) {
      if (block_of[output.id] == nullptr) place(output, results.contains(&output), is_root);
    }
    for (const Graph& subgraph : node.subgraphs) {
      bind(node, subgraph);
      trace(subgraph, /*is_root=*/false);
    }
    for (const Value* input : node.inputs()) keep_alive(input);
    for (const Value& output : node.outputs) keep_alive(&output);
  }
}

void Schedule::place(const Value& value, bool is_result, bool is_root) {
  const Node& node = *value.producer;
  Block* block = kind_of(node) == Kind::view ? block_of[node.input(0)->id] : nullptr;
  // The application brings a buffer for each port, and a loop's results must not lie over its state.
  if (block == nullptr || (is_result && (!is_root || block->is_port))) {
    const int64_t step = std::ssize(steps) - 1;
    const int64_t bytes = value.type.fixed() ? value.type.byte_size() : value.type.largest().byte_size();
    block = &blocks.emplace_back(Block{&value, {block_size(bytes), step, step}});
  }
  block->is_port |= is_root && (is_result || node.is("Data"));
  block->is_pinned |= is_result || node.is("Data") || !node.subgraphs.empty();
  block_of[value.id] = block;
}

// A branch reads its node's inputs and writes its outputs. A loop keeps its state in the outputs.
void Schedule::bind(const Node& node, const Graph& subgraph) {
  size_t slot = 0;
  for (const Value* input : subgraph.inputs()) {
    const Value& outer = *outer_value(node, slot++);
    ensure(outer.constant() == nullptr, "a constant is passed to a branch");
    block_of[input->id] = block_of[outer.id];
    if (block_of[outer.id] != nullptr) block_of[outer.id]->is_pinned = true;
  }
  if (node.is("While")) return;
  for (const Value& output : node.outputs)
    block_of[subgraph.outputs()[output.index]->id] = block_of[output.id];
}

}  // namespace omforge
