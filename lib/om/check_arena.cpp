// Replays the writes to the arena. Whatever a block displaces must be done with. Comparing with the last
// occupant is enough, since that was compared with the one before.
#include "om/lifetimes.h"

namespace omforge::om {
namespace {

// A graph's memory while a subgraph of one of its ops runs.
struct Caller {
  const Caller* outer;
  int step;
  const Moment& end;
  const Occupancy& written;
  const Occupancy& external;
  Slots slots;
  std::unordered_set<const Block*> results;
  bool is_condition = false;

  // A subgraph writes its op's outputs. A loop keeps its state there, so its condition must not.
  bool needs(const Block& block) const {
    if (results.contains(&block)) return is_condition;
    return block.external || (block.first_write < step && !block.last_use.no_later_than(end));
  }
};

class Replay {
 public:
  Replay(const std::vector<LinkedGraph>& graphs, Arena arena, Findings& findings)
      : arena_(arena), findings_(findings) {
    for (const LinkedGraph& graph : graphs) {
      if (!graph.is_root) unchecked_[graph.name] = &graph;
    }
  }

  // A graph that no op claims is checked too, on its own.
  void run(const LinkedGraph& root) {
    replay(root, nullptr, 0);
    while (!unchecked_.empty()) replay(*unchecked_.extract(unchecked_.begin()).mapped(), nullptr, 0);
  }

 private:
  void replay(const LinkedGraph& graph, const Caller* caller, int depth) {
    const Slots none;
    const Lifetimes lifetimes(graph, caller != nullptr ? caller->slots : none, arena_, findings_);
    const std::vector<const Block*> blocks = lifetimes.wholes();
    Occupancy written;
    Occupancy external;
    for (const Block* block : blocks) {
      if (block->external) external.put(*block);
    }
    auto next = blocks.begin();
    for (int step = 0; step < std::ssize(graph.ops); ++step) {
      for (; next != blocks.end() && (*next)->first_write == step; ++next) {
        check_place(**next, graph.is_root);
        check_callers(**next, caller);
        check_displaced(**next, written, lifetimes.timeline().start(step));
        written.put(**next);
      }
      if (graph.ops[step].def.subgraph_name().empty()) continue;
      replay_subgraphs(graph.ops[step].def,
                       {caller, step, lifetimes.timeline().end(step), written, external,
                        lifetimes.arena_slots(step), lifetimes.results(step)},
                       depth + 1);
    }
  }

  void replay_subgraphs(const pb::OpDef& op, Caller caller, int depth) {
    constexpr int deepest = 256;
    if (depth > deepest) return findings_.add(op, "its subgraphs are nested more than {} deep", deepest);
    for (int i = 0; i < op.subgraph_name_size(); ++i) {
      caller.is_condition = is_loop(op) && i == 0;
      if (const auto graph = unchecked_.extract(op.subgraph_name(i))) replay(*graph.mapped(), &caller, depth);
    }
  }

  void check_place(const Block& block, bool in_root) {
    if (block.range.begin % block_alignment != 0) {
      findings_.add("{} is not aligned to {} bytes", describe(block), block_alignment);
    }
    // A subgraph may write the model's outputs, and a cleaner may prepare them.
    if (in_root && !block.external && !is_cleaner(*block.op) && block.range.end > arena_.allocated) {
      findings_.add("{} reaches into the zero-copy part, which starts at {} and is not allocated",
                    describe(block), arena_.allocated);
    }
  }

  void check_callers(const Block& block, const Caller* caller) {
    for (; caller != nullptr && !block.borrowed; caller = caller->outer) {
      std::vector<const Block*> held = caller->written.within(block.range);
      for (const Block* output : caller->external.within(block.range)) {
        if (output->first_write > caller->step) held.push_back(output);
      }
      for (const Block* outer : held) {
        if (!caller->needs(*outer)) continue;
        findings_.add("{} overlaps {}, which is still in use outside the subgraph", describe(block),
                      describe(*outer));
      }
    }
  }

  void check_displaced(const Block& block, const Occupancy& written, const Moment& now) {
    for (const Block* old : written.within(block.range)) {
      const bool prepared = is_cleaner(*old->op) && old->first_write == block.first_write;
      if (!prepared && (old->external || block.external)) {
        findings_.add("{} overlaps {}, and one is a model input or output", describe(block), describe(*old));
      } else if (!old->last_use.no_later_than(now)) {
        findings_.add("{} overlaps {}, which is still in use", describe(block), describe(*old));
      }
    }
  }

  const Arena arena_;
  Findings& findings_;
  std::map<std::string_view, const LinkedGraph*> unchecked_;
};

}  // namespace

void check_arena(const std::vector<LinkedGraph>& graphs, Arena arena, Findings& findings) {
  Replay(graphs, arena, findings).run(graphs.front());
}

}  // namespace omforge::om
