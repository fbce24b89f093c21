// Splitting a model whose shapes vary into parts whose shapes are all fixed, and the rest.
#pragma once

#include "ir/graph.h"

namespace omforge {

struct Parts {
  struct Part {
    std::string name;
    Graph graph;  // a model of its own
    bool fixed;
  };
  Graph root;  // a PartitionedCall for each part; or the whole model, if no fixed part is worth having
  std::vector<Part> parts;
};

Parts split_into_parts(Graph graph, const std::string& name);

}  // namespace omforge
