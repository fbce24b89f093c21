// The graph that imported nodes go into: the model's own, or a subgraph that is being built.
#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace omforge::tensorflow {

class Target {
 public:
  Target() = default;
  Target(const Target& outer, std::string name) : graph_(outer.graph_.adopt({})), name_(std::move(name)) {}
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;

  Graph& graph() { return graph_; }

  // Adds the next input of a subgraph. These come before any that pass() adds.
  Value* parameter(const Type& type);
  // What stands for a value of the outer graph here: a copy if it is a constant, else a further input.
  Value* pass(Value* outer);
  Values pass(const Values& outer);

  // Gives two subgraphs of one node the same further inputs, and returns the values that they stand for.
  static Values share_inputs(Target& a, Target& b);

  Graph finish(const Values& results);

 private:
  Graph graph_;
  std::string name_;
  int64_t parameter_count_ = 0;
  std::list<Node>::iterator last_parameter_;
  Values captured_;
  std::unordered_map<const Value*, Value*> passed_;
};

}  // namespace omforge::tensorflow
