// The graph as text, for tests and dumps. Statements end at a line break or a semicolon:
//
//   in x: float32[n,3,8,8]
//   const w: float32[4,3,1,1]
//   const b: float32[4] = [1, 2, 3, 4]
//   y = Conv2D(x, w, b) strides=[1,1,2,2]
//   parts: float32[n,1,4,4], float32[n,3,4,4] = SplitVD(y) size_splits=[1,3] split_dim=1 num_split=2
//   out parts.1, y
//
// Subgraphs follow a node's attributes, each in braces.
// A node's types may be left out, except to give a layout. `_` is an absent input. A constant without values
// gets arbitrary ones that follow from its name, so a dump runs without its weights.
#pragma once

#include <functional>

#include "ir/graph.h"

namespace omforge {

std::string to_text(const Graph& graph);

struct Statement {
  std::string name;
  std::string_view op;
  Values inputs;
  Attrs attrs;
  std::vector<Type> types;
  std::optional<Weight> weight;
  std::vector<Graph> subgraphs;
};

using AddStatement = std::function<Node&(Graph&, Statement)>;

// `add` makes each statement's node, since only the operator table knows how.
Graph parse_statements(std::string_view text, const AddStatement& add);

}  // namespace omforge
