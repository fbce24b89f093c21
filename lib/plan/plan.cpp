#include "plan/plan.h"

#include "ops/op.h"
#include "plan/arena.h"
#include "support/log.h"

namespace omforge {
namespace {

// Values that share memory, under the first of them.
struct Block {
  Buffer buffer;
  bool is_port = false;
  int64_t offset = 0;
};

}  // namespace

int64_t MemoryPlan::add_weight(int64_t bytes) {
  const int64_t offset = weights_end;
  weights_end += round_up(bytes, block_alignment);
  return offset;
}

int64_t MemoryPlan::add_scratch(const Graph& graph, int64_t bytes) {
  const int64_t size = block_size(bytes);
  for (const Node& node : graph) {
    for (const Value& value : node.outputs) {
      if (in_tail(value)) offsets[value.id] += size;
    }
  }
  memory_size += size;
  arena_size += size;
  return arena_size - size;
}

MemoryPlan plan_memory(const Graph& graph) {
  constexpr size_t no_block = SIZE_MAX;
  MemoryPlan plan{std::vector<int64_t>(graph.value_count())};
  std::vector<Block> blocks;
  std::vector<size_t> block_of(graph.value_count(), no_block);
  std::vector<bool> is_port(graph.value_count());
  for (const Value* output : graph.outputs()) is_port[output->id] = true;

  int64_t step = 0;
  for (const Node& node : graph) {
    if (node.weight) {
      plan.offsets[node.output()->id] = plan.add_weight(node.weight->byte_size());
      continue;
    }
    ++step;
    for (const Value* input : node.inputs()) {
      if (input != nullptr && block_of[input->id] != no_block) blocks[block_of[input->id]].buffer.last = step;
    }
    for (const Value& output : node.outputs) {
      const bool port = is_port[output.id] || node.is("Data");
      size_t block = kind_of(node) == Kind::view ? block_of[node.input(0)->id] : no_block;
      if (block == no_block || (port && blocks[block].is_port)) {  // the application brings a buffer for each
        block = blocks.size();
        blocks.push_back({{block_size(output.type.byte_size()), step, step}});
      }
      blocks[block].is_port |= port;
      block_of[output.id] = block;
    }
  }

  std::vector<Buffer> inner;
  for (const Block& block : blocks) {
    if (!block.is_port) inner.push_back(block.buffer);
  }
  const Arena arena = pack(inner);
  log::info("arena: {} bytes; at most {} are alive at once", arena.size, live_bytes_bound(inner));
  plan.memory_size = plan.arena_size = arena.size;
  auto next_inner = arena.offsets.begin();
  for (Block& block : blocks) {
    block.offset = block.is_port ? plan.memory_size : *next_inner++;
    if (block.is_port) plan.memory_size += block.buffer.size;
  }
  for (size_t id = 0; id < block_of.size(); ++id) {
    if (block_of[id] != no_block) plan.offsets[id] = blocks[block_of[id]].offset;
  }
  return plan;
}

}  // namespace omforge
