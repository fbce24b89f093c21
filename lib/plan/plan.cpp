#include "plan/plan.h"

#include <unordered_map>
#include <utility>

#include "ops/op.h"
#include "plan/blocks.h"
#include "support/log.h"
#include "tensor/allowance.h"

namespace omforge {
namespace {

struct SameWeight {
  size_t operator()(const Weight* weight) const { return weight->hash(); }
  bool operator()(const Weight* a, const Weight* b) const { return *a == *b; }
};

void keep_apart(Schedule& schedule, const Reuse& reuse) {
  for (Block& block : schedule.blocks) {
    const Node& node = *block.value->producer;
    if (reuse.allowed && !reuse.except.contains(node.name) && !reuse.except.contains(node.op->name)) continue;
    block.is_pinned = true;
    block.own = block.whole = {block.own.size, 0, std::ssize(schedule.steps) - 1};
  }
}

void log_peak(const Schedule& schedule, const MemoryPlan& plan, int64_t step) {
  log::info("arena: {} bytes; at most {} are alive at once", plan.arena_size, plan.live_bytes_bound);
  if (!log::enabled(log::Level::info) || plan.arena_size == 0) return;
  log::info("the peak is at {}", describe(*schedule.steps[step]));
  for (const Block& block : schedule.blocks) {
    if (block.is_port || step < block.own.first || step > block.own.last) continue;
    const Value& value = *block.value;
    log::info("  alive: \"{}\":{} {}, {} bytes at {}", value.producer->name, value.index, value.type.str(),
              value.type.byte_size(), plan.offset(value));
  }
}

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

bool MemoryPlan::copies_nothing(const Node& node) const {
  const std::vector<const Value*> parts = adjacent_parts(node);
  if (parts.empty()) return false;
  const Value& whole = node.is("ConcatD") ? *node.output() : *node.input(0);
  int64_t next = offset(whole);
  return whole.constant() == nullptr && std::ranges::all_of(parts, [&](const Value* part) {
           return part->constant() == nullptr &&
                  offset(*part) == std::exchange(next, next + part->type.byte_size());
         });
}

std::optional<int64_t> MemoryPlan::reused_input(const Value& output) const {
  const Node& node = *output.producer;
  const auto lies_under = [&](const Value* input) {
    return input != nullptr && input->constant() == nullptr && offset(*input) == offset(output);
  };
  const auto input = std::ranges::find_if(node.inputs(), lies_under);
  if (input == node.inputs().end() || !node.subgraphs.empty()) return std::nullopt;
  return input - node.inputs().begin();
}

MemoryPlan plan_weights(const Graph& graph) {
  MemoryPlan plan{Ints(graph.value_count())};
  std::unordered_map<const Weight*, int64_t, SameWeight, SameWeight> offsets(graph.size());
  for_each_node(graph, [&](const Node& node) {
    if (!node.weight) return;
    const auto [stored, added] = offsets.try_emplace(&*node.weight);
    if (added) stored->second = plan.add_weight(node.weight->byte_size());
    plan.offsets[node.output()->id] = stored->second;
  });
  Allowance::spend(plan.weight_size());  // many recipes may read the same bytes
  return plan;
}

std::optional<int64_t> memory_bound(const Graph& graph) {
  bool bounded = true;
  for_each_node(graph, [&](const Node& node) {
    for (const Value& output : node.outputs) bounded &= largest_byte_size(output.type).has_value();
  });
  if (!bounded) return std::nullopt;
  const Schedule schedule(graph);
  std::vector<Buffer> buffers(schedule.blocks.size());
  std::ranges::transform(schedule.blocks, buffers.begin(), &Block::own);
  return pack(buffers).size;
}

MemoryPlan plan_memory(const Graph& graph, const Reuse& reuse) {
  MemoryPlan plan = plan_weights(graph);
  Schedule schedule(graph);
  keep_apart(schedule, reuse);
  share_blocks(schedule);

  std::vector<Buffer> buffers;
  for (const Block& block : schedule.blocks) {
    if (block.host == nullptr && !block.is_port) buffers.push_back(block.whole);
  }
  const Arena arena = pack(buffers);
  plan.memory_size = plan.arena_size = arena.size;
  auto next = arena.offsets.begin();
  for (Block& block : schedule.blocks) {
    if (block.host != nullptr) continue;
    block.offset =
        block.is_port ? std::exchange(plan.memory_size, plan.memory_size + block.whole.size) : *next++;
  }
  if (plan.memory_size >= int64_t{1} << 44)  // om/load would take such a file for damaged
    fail(Code::invalid_model, "the model's tensors need 16 TiB of memory or more");
  for (size_t id = 0; id < plan.offsets.size(); ++id) {
    if (Block* const block = schedule.block_of[id]) {
      const Block& root = block->root();
      plan.offsets[id] = root.offset + (block == &root ? 0 : block->offset);
    }
  }

  const Ints alive = live_bytes(buffers);
  const auto peak = std::ranges::max_element(alive);
  plan.live_bytes_bound = *peak;
  log_peak(schedule, plan, peak - alive.begin());
  return plan;
}

}  // namespace omforge
