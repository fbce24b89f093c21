// Where every tensor of a graph lies in the device's memory.
#pragma once

#include <set>

#include "ir/graph.h"

namespace omforge {

inline constexpr int64_t block_alignment = 512;

// The vendor's kernels may touch this much of a tensor, and descriptors give it as the size.
constexpr int64_t padded_size(int64_t bytes) { return round_up(bytes, 32) + 32; }
constexpr int64_t block_size(int64_t bytes) { return round_up(padded_size(bytes), block_alignment); }

// Memory is the arena, then a tail that stands for the application's buffers: the inputs and outputs.
struct MemoryPlan {
  std::vector<int64_t> offsets;  // by value; a constant's is among the weights
  int64_t arena_size = 0;
  int64_t memory_size = 0;
  int64_t weights_end = block_alignment;  // the first block stays empty
  int64_t live_bytes_bound = 0;           // the most that is alive at once: no arena could be smaller
  bool one_external_block = false;        // see plan/external.h

  int64_t offset(const Value& value) const { return offsets[value.id]; }
  bool in_tail(const Value& value) const {
    return value.constant() == nullptr && offset(value) >= arena_size;
  }
  int64_t weight_size() const { return weights_end + block_alignment; }  // so does the last

  // Whether the node is a Concat or Split whose parts lie where they belong in the whole.
  bool copies_nothing(const Node& node) const;
  // The slot of the input that a view, or a result written in place, lies over.
  std::optional<int64_t> reused_input(const Value& output) const;

  // Each makes room at the end of its area and returns the offset.
  int64_t add_weight(int64_t bytes);
  int64_t add_scratch(const Graph& graph, int64_t bytes);
};

// Whether tensors may take each other's memory.
struct Reuse {
  bool allowed = true;
  std::set<std::string, std::less<>> except;  // nodes and operator types whose results keep theirs
};

// Equal constants are stored once. Each output must be a value of its own that some node computes. A view
// shares its input's memory if it can.
MemoryPlan plan_memory(const Graph& graph, const Reuse& reuse = {});

// Where shapes vary, only the constants have a place that is known beforehand.
MemoryPlan plan_weights(const Graph& graph);
// The memory that would hold such a graph's tensors at their largest. Nothing if some size has no limit.
std::optional<int64_t> memory_bound(const Graph& graph);

}  // namespace omforge
