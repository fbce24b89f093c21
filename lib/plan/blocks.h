// Which tensors share memory, and for how long it is needed.
#pragma once

#include "ir/graph.h"
#include "plan/arena.h"

namespace omforge {

// The memory of a value and its views. It may lie within another block.
struct Block {
  const Value* value;
  Buffer own;          // while its values are needed
  Buffer whole = own;  // with the blocks within it
  bool is_port = false;
  bool is_pinned = false;  // something relies on where it starts, so it shares with no other block
  Block* host = nullptr;
  int64_t offset = 0;  // within the host; without one, in memory

  // The outermost block that this lies in. Afterwards that is its host.
  Block& root();
};

// The nodes as they run. Subgraphs take their steps after their node's, one after the other.
struct Schedule {
  std::vector<const Node*> steps;
  std::vector<Block> blocks;     // has room for all from the start
  std::vector<Block*> block_of;  // by value; null for constants

  explicit Schedule(const Graph& graph);  // a size that varies counts at its largest

 private:
  void trace(const Graph& graph, bool is_root);
  void place(const Value& value, bool is_result, bool is_root);
  void bind(const Node& node, const Graph& subgraph);
};

// Lays the parts of Concat and Split within the whole, unless that would raise the peak, and results over
// the inputs that die with them.
void share_blocks(Schedule& schedule);

// The parts of a Concat or Split that follow each other in the whole as they are stored. Else empty.
std::vector<const Value*> adjacent_parts(const Node& node);

}  // namespace omforge
