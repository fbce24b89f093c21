#include "om/lifetimes.h"

#include <algorithm>

#include "om/views.h"

namespace omforge::om {
namespace {

Block& whole_of(Block& block) {
  Block* at = &block;
  for (; at->whole != nullptr; at = at->whole) {
    if (at->whole->whole != nullptr) at->whole = at->whole->whole;  // keeps long chains of views cheap
  }
  return *at;
}

// A concatenation ("input") or split ("output") that does nothing, since its parts lie side by side.
bool has_adjacent(const pb::OpDef& op, std::string_view side) {
  return attr(op.attr(), "_no_task").b() &&
         attr(op.attr(), fmt::format("_no_padding_continuous_{}", side)).b();
}

}  // namespace

std::string describe(const Block& block) {
  return fmt::format(R"({} {} of "{}" at [{}, {}))", block.kind, block.index, block.op->name(),
                     block.range.begin, block.range.end);
}

void Occupancy::put(const Block& block) {
  const auto cut = [&](int64_t offset) { return pieces_.emplace(offset, at(offset)).first; };
  const auto first = cut(block.range.begin);
  const auto last = cut(block.range.end);
  pieces_.erase(std::next(first), last);
  first->second = &block;
}

std::vector<const Block*> Occupancy::within(Range range) const {
  std::vector<const Block*> blocks;
  for (auto piece = std::prev(pieces_.upper_bound(range.begin));
       piece != pieces_.end() && piece->first < range.end; ++piece) {
    if (piece->second != nullptr) blocks.push_back(piece->second);
  }
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  return blocks;
}

Lifetimes::Lifetimes(const LinkedGraph& graph, const Slots& parent_slots, Arena arena, Findings& findings)
    : graph_(graph), arena_(arena), findings_(findings), timeline_(graph), outputs_(graph.ops.size()) {
  for (int step = 0; step < std::ssize(graph_.ops); ++step) {
    const pb::OpDef& op = graph_.ops[step].def;
    if (is_program(op)) {
      check_program(op);
    } else if (home_of(op, graph_) == Home::arena) {
      trace(step);
    } else if (is_input(op)) {
      borrow(step, parent_slots);
    }
  }
}

std::vector<const Block*> Lifetimes::wholes() const {
  std::vector<const Block*> order;
  for (const Block& block : blocks_) {
    if (block.whole == nullptr && block.range.size() > 0) order.push_back(&block);
  }
  std::ranges::stable_sort(order, {}, &Block::first_write);
  return order;
}

Slots Lifetimes::arena_slots(int step) const {
  const LinkedOp& op = graph_.ops[step];
  Slots slots;
  for (const LinkedOp::Input& input : op.inputs) {
    if (is_loop(op.def) || source(input) != nullptr) slots.insert(input.slot);
  }
  return slots;
}

std::unordered_set<const Block*> Lifetimes::results(int step) const {
  std::unordered_set<const Block*> blocks;
  for (Block* output : outputs_[step]) blocks.insert(&whole_of(*output));
  return blocks;
}

// A subgraph's inputs are there from its start, and two of them may be one tensor.
void Lifetimes::borrow(int step, const Slots& parent_slots) {
  const pb::OpDef& op = graph_.ops[step].def;
  const bool in_arena = has_attr(op.attr(), "_parent_node_index") &&
                        parent_slots.contains(attr(op.attr(), "_parent_node_index").i());
  if (!in_arena || op.output_desc_size() != 1 || op.output_i_size() != 1) return;
  trace(step);
  Block& block = *outputs_[step].front();
  block.borrowed = true;
  block.first_write = 0;
  if (block.range.size() > 0) join(block, *borrowed_.emplace(block.range.begin, &block).first->second);
}

// Records what one op writes and reads.
void Lifetimes::trace(int step) {
  const pb::OpDef& op = graph_.ops[step].def;
  const size_t first_new = blocks_.size();
  for (int i = 0; i < op.output_desc_size(); ++i) {
    const pb::TensorDescriptor& tensor = op.output_desc(i);
    const int64_t bytes = std::min(byte_count(tensor).value_or(tensor.size()), tensor.size());
    outputs_[step].push_back(&add(step, "output", i, op.output_i(i), bytes == 0 ? 0 : tensor.size(), bytes));
  }
  for (int i = 0; i < op.workspace_size(); ++i) {
    const int64_t size = op.workspace_bytes(i);
    if (size != 0) add(step, "workspace", i, op.workspace(i), size, size);
  }
  trace_cleaning(step, first_new);
  trace_inputs(step);
  if (graph_.is_root) mark_external(step);
}

Block& Lifetimes::add(int step, std::string_view kind, int index, int64_t offset, int64_t size,
                      int64_t bytes) {
  const pb::OpDef& op = graph_.ops[step].def;
  const bool inside = size == 0 || check_bounds(op, kind, index, offset, size);
  return blocks_.emplace_back(Block{.op = &op,
                                    .kind = kind,
                                    .index = index,
                                    .range = inside && size > 0 ? Range{offset, offset + size} : Range{},
                                    .bytes = inside ? bytes : 0,
                                    .first_write = step,
                                    .last_use = timeline_.end(step)});
}

bool Lifetimes::check_bounds(const pb::OpDef& op, std::string_view kind, int index, int64_t offset,
                             int64_t size) {
  if (fits(offset, size, arena_.size)) return true;
  findings_.add(op, "{} {}, {} bytes at offset {}, lies outside the arena of {} bytes", kind, index, size,
                offset, arena_.size);
  return false;
}

// A cleaner hands its ranges straight on: the blocks of the ops that wait for it start their life there.
void Lifetimes::trace_cleaning(int step, size_t first_new) {
  const LinkedOp& op = graph_.ops[step];
  for (size_t i = first_new; i < blocks_.size(); ++i) {
    Block& block = blocks_[i];
    if (block.range.size() == 0) continue;
    if (is_cleaner(op.def)) {
      block.last_use = timeline_.start(step);
      cleaned_.put(block);
    } else if (const Block* zeroed = cleaned_.at(block.range.begin)) {
      if (std::ranges::count(op.controls, zeroed->first_write) != 0) block.first_write = zeroed->first_write;
    }
  }
}

// Null for an input that is not in the arena.
Block* Lifetimes::source(const LinkedOp::Input& input) const {
  const std::vector<Block*>& outputs = outputs_[input.producer];
  return outputs.empty() ? nullptr : outputs[input.output];
}

void Lifetimes::trace_inputs(int step) {
  const pb::OpDef& op = graph_.ops[step].def;
  const std::vector<Block*>& outputs = outputs_[step];
  std::vector<Block*> inputs;
  std::map<int64_t, Block*> input_at;
  for (const LinkedOp::Input& input : graph_.ops[step].inputs) {
    Block* block = source(input);
    if (block == nullptr || block->range.size() == 0) continue;
    inputs.push_back(block);
    input_at.emplace(block->range.begin, block);
  }

  if (has_adjacent(op, "input") && !outputs.empty()) join_slices(inputs, *outputs.front());
  if (has_adjacent(op, "output") && !inputs.empty()) join_slices(outputs, *inputs.front());

  std::unordered_set<const Block*> overwritten;
  const bool by_reference = op.type() == "NetOutput" || attr(op.attr(), "reference").b();
  for (Block* output : outputs) {
    const auto input = input_at.find(output->range.begin);
    if (input == input_at.end() || output->range.size() == 0) continue;
    const bool reuses = op.output_desc(output->index).reuse_input();
    if (by_reference || (reuses && is_view(op))) {
      join(*output, *input->second);
    } else if (reuses) {
      overwritten.insert(input->second);
    }
  }

  // An op that works in place, or whose subgraphs do the work, may put its outputs where its inputs were.
  for (Block* input : inputs) {
    const bool given_up = overwritten.contains(input) || !op.subgraph_name().empty();
    whole_of(*input).last_use.include(given_up ? timeline_.start(step) : timeline_.end(step));
  }
}

// From now on the part and the whole are one block, which lives as long as either.
void Lifetimes::join(Block& part, Block& into) {
  Block& old = whole_of(part);
  Block& whole = whole_of(into);
  if (&old == &whole) return;
  if (!fits(old.range.begin - whole.range.begin, old.bytes, whole.range.size())) {
    findings_.add("{} should lie within {}", describe(old), describe(whole));
    return;
  }
  old.whole = &whole;
  whole.first_write = std::min(whole.first_write, old.first_write);
  whole.last_use.include(old.last_use);
  whole.external |= old.external;
  whole.borrowed |= old.borrowed;
}

void Lifetimes::join_slices(const std::vector<Block*>& slices, Block& whole) {
  int64_t next = whole.range.begin;
  for (Block* slice : slices) {
    if (slice->range.size() == 0) continue;
    if (slice->range.begin != next) {
      findings_.add("{} is a slice of {}, and should start at {}", describe(*slice), describe(whole), next);
      return;
    }
    join(*slice, whole);
    next += slice->bytes;
  }
}

void Lifetimes::mark_external(int step) {
  const LinkedOp& op = graph_.ops[step];
  const bool net_output = op.def.type() == "NetOutput";
  if (!net_output && !is_input(op.def)) return;
  for (Block* output : outputs_[step]) whole_of(*output).external = true;
  // A NetOutput seldom has outputs of its own. Without them, its inputs are the model's outputs.
  if (!net_output || outputs_[step].size() >= op.inputs.size()) return;
  for (const LinkedOp::Input& input : op.inputs) {
    if (Block* block = source(input)) whole_of(*block).external = true;
  }
}

// Our kernels get addresses only through outputs, so the program's alias the model's and the arena.
void Lifetimes::check_program(const pb::OpDef& op) {
  const pb::OpDef& last = graph_.ops.back().def;
  const std::unordered_set<int64_t> model_outputs(last.input_i().begin(), last.input_i().end());
  bool has_arena = false;
  for (int i = 0; i < op.output_desc_size(); ++i) {
    const pb::TensorDescriptor& tensor = op.output_desc(i);
    const int64_t offset = op.output_i(i);
    check_bounds(op, "output", i, offset, byte_count(tensor).value_or(tensor.size()));
    const bool is_arena = offset == 0 && tensor.size() >= arena_.allocated;
    has_arena |= is_arena;
    if (!is_arena && !model_outputs.contains(offset)) {
      findings_.add(op, "output {} at offset {} is neither a model output nor the arena", i, offset);
    }
  }
  if (!has_arena) findings_.add(op, "none of its outputs covers the arena");
}

}  // namespace omforge::om
