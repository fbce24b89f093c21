// Two versions of one network, which differ in nothing but the values of their weights.
#pragma once

#include <set>
#include <unordered_map>

#include "ir/graph.h"

namespace omforge::refitting {

// A constant as one node reads it. Exporters merge equal constants, so which nodes share one is not a part of
// the network: it can change with the weights.
struct Operand {
  const Node* node;  // of the old graph
  size_t slot;

  const Weight& weight() const { return *node->input(slot)->constant(); }
  auto operator<=>(const Operand&) const = default;
};

std::vector<Operand> operands_of(const Node& node);

class Retraining {
 public:
  // Refuses graphs that differ in anything else. The names of inner nodes do not count.
  Retraining(const Graph& old_graph, const Graph& new_graph);

  // The old nodes that the outputs depend on, in order and without the constants.
  const std::vector<const Node*>& nodes() const { return nodes_; }
  const Node& counterpart(const Node& old_node) const { return *counterparts_.at(&old_node); }
  // For messages, which name the nodes of the model that the user is working on.
  std::string name(const Node& old_node) const;
  bool changed(const Operand& operand) const { return changed_.contains(operand); }

 private:
  void pair_producers(const Node& old_node, const Node& new_node);
  void compare_weights(const Node& old_node);

  std::vector<const Node*> nodes_;
  std::unordered_map<const Node*, const Node*> counterparts_;
  std::set<Operand> changed_;
};

}  // namespace omforge::refitting
