// Works out from a stored graph alone how long each part of the arena is needed.
#pragma once

#include <deque>
#include <map>
#include <unordered_set>

#include "core/base.h"
#include "om/timeline.h"

namespace omforge::om {

// The bytes of one output or workspace.
struct Block {
  const pb::OpDef* op;
  std::string_view kind;
  int index;
  Range range;             // with padding; empty if there is nothing to protect
  int64_t bytes;           // without
  int first_write;         // a step
  Moment last_use;         // others may have the bytes from then on
  bool external = false;   // the caller's: nothing else may ever lie there
  bool borrowed = false;   // a subgraph's input, which lies in the parent graph's bytes
  Block* whole = nullptr;  // set if this is a view or a slice of another block
};

std::string describe(const Block& block);

// Maps disjoint ranges to the block that was last put there.
class Occupancy {
 public:
  void put(const Block& block);
  // Those that still have bytes in the range, in order.
  std::vector<const Block*> within(Range range) const;
  const Block* at(int64_t offset) const { return std::prev(pieces_.upper_bound(offset))->second; }

 private:
  std::map<int64_t, const Block*> pieces_ = {{0, nullptr}};  // each reaches from its key to the next
};

inline bool is_loop(const pb::OpDef& op) { return op.type().ends_with("While"); }

// Its workspaces are other ops' outputs, which it zeroes ahead of kernels that add into them.
inline bool is_cleaner(const pb::OpDef& op) {
  return op.type() == "AtomicAddrClean" || op.type() == "MemSet";
}

// The inputs of an op with subgraphs that lie in the arena.
using Slots = std::unordered_set<int64_t>;

class Lifetimes {
 public:
  Lifetimes(const LinkedGraph& graph, const Slots& parent_slots, Arena arena, Findings& findings);

  const Timeline& timeline() const { return timeline_; }

  // The blocks that are no part of another, in the order of their first writes.
  std::vector<const Block*> wholes() const;

  // Of one op.
  Slots arena_slots(int step) const;
  std::unordered_set<const Block*> results(int step) const;

 private:
  void borrow(int step, const Slots& parent_slots);
  void trace(int step);
  Block& add(int step, std::string_view kind, int index, int64_t offset, int64_t size, int64_t bytes);
  bool check_bounds(const pb::OpDef& op, std::string_view kind, int index, int64_t offset, int64_t size);
  void check_program(const pb::OpDef& op);
  void trace_cleaning(int step, size_t first_new);
  void trace_inputs(int step);
  void join(Block& part, Block& into);
  void join_slices(const std::vector<Block*>& slices, Block& whole);
  void mark_external(int step);
  Block* source(const LinkedOp::Input& input) const;

  const LinkedGraph& graph_;
  const Arena arena_;
  Findings& findings_;
  const Timeline timeline_;
  std::deque<Block> blocks_;
  std::vector<std::vector<Block*>> outputs_;  // for each step
  std::map<int64_t, Block*> borrowed_;        // by offset
  Occupancy cleaned_;
};

}  // namespace omforge::om
