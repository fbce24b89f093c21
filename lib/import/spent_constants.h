// Removing constants while a model is imported, once no later node can read them. Exporters compute masks and
// shapes in long chains, whose steps would otherwise all stay in memory until the first pass.
#pragma once

#include "ir/graph.h"

namespace omforge {

class SpentConstants {
 public:
  explicit SpentConstants(Graph& graph) : graph_(graph) {}

  // A value has got a name, which so many nodes or outputs are still to read.
  void expect(const Value* value, int64_t readers);
  // One of those has been imported.
  void release(Value* value);
  // Takes the nodes that were added since the graph had so many values, and that no name stands for.
  void sweep(size_t value_count);

 private:
  bool is_spent(const Node& node) const;

  Graph& graph_;
  std::vector<int64_t> readers_;  // by value
};

}  // namespace omforge
