// The backward half of finding what float16 would break: a node's need for an input in float32 is passed on
// to the nodes that make that input.
#pragma once

#include <functional>

#include "ir/graph.h"
#include "passes/ranges.h"

namespace omforge {

// Why a node wants an input in float32, which says how far back that reaches: to the last trained layers,
// unless noted. Arithmetic on the model's inputs before such a layer goes with it.
enum class Need {
  digits,
  edge_digits,  // outside the trained layers, and only that far; between them, to a Sigmoid or the like
  terms,    // of a difference there: not into a trained layer, whose result is no more exact than that anyway
  moments,  // of a variance or a distance: to the values that they are taken of
  local_moments,  // of neighbours, which differ little: also into a first layer, whose input is still exact
  small_sums,     // of a divisor, or beside an epsilon: to the squaring that makes them small
  range,          // the constants that it meets suggest that it is out of float16's range
  extremes,       // it is tiny or has grown large: as far as that holds, through products too
  coupling,       // through products too, to what is in float32 for another reason
};

struct Demand {
  const Value* value;
  Need need;
};

bool sums_products(const Node& node);

// For each value, whether it goes on into a layer with weights.
std::vector<bool> feeds_weights(const Graph& graph);

// How far demands go.
struct Reach {
  std::function<bool(const Demand&)> reaches;              // a value, and so the node that makes it
  std::function<bool(const Node&, const Demand&)> passes;  // from such a node on to one of its inputs
};

void spread_demands(const Graph& graph, std::vector<Demand> demands, const Reach& reach,
                    std::vector<Misfit>& misfits);

}  // namespace omforge
