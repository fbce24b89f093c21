#include "plan/plan.h"

#include <unordered_map>
#include <unordered_set>

#include "ops/control.h"
#include "ops/op.h"
#include "plan/arena.h"
#include "support/log.h"

namespace omforge {
namespace {

class Planner {
 public:
  explicit Planner(const Graph& graph)
      : plan_{std::vector<int64_t>(graph.value_count())}, block_of_(graph.value_count(), no_block) {
    trace(graph, /*is_root=*/true);
  }

  MemoryPlan finish() && {
    std::vector<Buffer> inner;
    for (const Block& block : blocks_) {
      if (!block.is_port) inner.push_back(block.buffer);
    }
    const Arena arena = pack(inner);
    log::info("arena: {} bytes; at most {} are alive at once", arena.size, live_bytes_bound(inner));
    plan_.memory_size = plan_.arena_size = arena.size;
    auto next_inner = arena.offsets.begin();
    for (Block& block : blocks_) {
      block.offset = block.is_port ? plan_.memory_size : *next_inner++;
      if (block.is_port) plan_.memory_size += block.buffer.size;
    }
    for (size_t id = 0; id < block_of_.size(); ++id) {
      if (block_of_[id] != no_block) plan_.offsets[id] = blocks_[block_of_[id]].offset;
    }
    return std::move(plan_);
  }

 private:
  static constexpr size_t no_block = SIZE_MAX;

  // The memory that some values share.
  struct Block {
    Buffer buffer;
    bool is_port = false;
    int64_t offset = 0;
  };

  // Subgraphs take their steps inside their node's, one after the other, so branches share the arena.
  void trace(const Graph& graph, bool is_root) {
    const std::unordered_set<const Value*> results(graph.outputs().begin(), graph.outputs().end());
    for (const Node& node : graph) {
      if (node.weight) {
        const auto [stored, added] = weights_.try_emplace(&*node.weight);
        if (added) stored->second = plan_.add_weight(node.weight->byte_size());
        plan_.offsets[node.output()->id] = stored->second;
        continue;
      }
      ++step_;
      for (const Value& output : node.outputs) {
        if (block_of_[output.id] == no_block) place(output, results.contains(&output), is_root);
      }
      for (const Graph& subgraph : node.subgraphs) {
        bind(node, subgraph);
        trace(subgraph, /*is_root=*/false);
      }
      for (const Value* input : node.inputs()) keep_alive(input);
      for (const Value& output : node.outputs) keep_alive(&output);
    }
  }

  void place(const Value& value, bool is_result, bool is_root) {
    const Node& node = *value.producer;
    const bool is_port = is_root && (is_result || node.is("Data"));
    size_t block = kind_of(node) == Kind::view ? block_of_[node.input(0)->id] : no_block;
    // The application brings a buffer for each port, and a loop's results must not lie over its state.
    if (block == no_block || (is_result && (!is_root || blocks_[block].is_port))) {
      block = blocks_.size();
      blocks_.push_back({{block_size(value.type.byte_size()), step_, step_}});
    }
    blocks_[block].is_port |= is_port;
    block_of_[value.id] = block;
  }

  // A branch reads its node's inputs and writes its outputs. A loop keeps its state in the outputs.
  void bind(const Node& node, const Graph& subgraph) {
    size_t slot = 0;
    for (const Value* input : subgraph.inputs()) {
      block_of_[input->id] = block_of_[outer_value(node, slot++)->id];
      ensure(block_of_[input->id] != no_block, "a constant is passed to a branch");
    }
    if (node.is("While")) return;
    for (const Value& output : node.outputs)
      block_of_[subgraph.outputs()[output.index]->id] = block_of_[output.id];
  }

  void keep_alive(const Value* value) {
    if (value != nullptr && block_of_[value->id] != no_block)
      blocks_[block_of_[value->id]].buffer.last = step_;
  }

  struct SameWeight {
    size_t operator()(const Weight* weight) const { return weight->hash(); }
    bool operator()(const Weight* a, const Weight* b) const { return *a == *b; }
  };

  MemoryPlan plan_;
  std::vector<Block> blocks_;
  std::vector<size_t> block_of_;  // by value
  std::unordered_map<const Weight*, int64_t, SameWeight, SameWeight> weights_;
  int64_t step_ = 0;
};

}  // namespace

int64_t MemoryPlan::add_weight(int64_t bytes) {
  const int64_t offset = weights_end;
  weights_end += round_up(bytes, block_alignment);
  return offset;
}

int64_t MemoryPlan::add_scratch(const Graph& graph, int64_t bytes) {
  const int64_t size = block_size(bytes);
  for_each_node(graph, [&](const Node& node) {
    for (const Value& value : node.outputs) {
      if (in_tail(value)) offsets[value.id] += size;
    }
  });
  memory_size += size;
  arena_size += size;
  return arena_size - size;
}

MemoryPlan plan_memory(const Graph& graph) { return Planner(graph).finish(); }

}  // namespace omforge
