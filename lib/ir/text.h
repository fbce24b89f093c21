// The graph as text, for tests and dumps. Statements end at a line break or a semicolon:
//
//   in x: float32[n,3,8,8]
//   const w: float32[4,3,1,1]
//   const b: float32[4] = [1, 2, 3, 4]
//   y = Conv2D(x, w, b) strides=[1,1,2,2]
//   parts: float32[n,1,4,4], float32[n,3,4,4] = SplitVD(y) size_splits=[1,3] split_dim=1 num_split=2
//   out parts.1, y
//
// A node's types may be left out, except to give a layout. `_` is an absent input. A constant without values
// gets arbitrary ones that follow from its name, so a dump runs without its weights.
#pragma once

#include <functional>

#include "ir/graph.h"

namespace omforge {

// With `anonymous`, nodes are numbered instead of named, so that equal graphs give equal text.
std::string to_text(const Graph& graph, bool anonymous = false);

struct Statement {
  std::string name;
  std::string_view op;
  Values inputs;
  Attrs attrs;
  std::vector<Type> types;
  std::optional<Weight> weight;
};

// `add` makes each statement's node, since only the operator table knows how.
void parse_statements(std::string_view text, const std::function<Node&(Statement)>& add);

}  // namespace omforge
