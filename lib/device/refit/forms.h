// The ways in which the vendor's compiler makes a constant out of a network's weights.
#pragma once

#include <functional>

#include "device/refit/compiled.h"
#include "device/refit/retraining.h"

namespace omforge::refitting {

// A guess at how a constant was made. It counts only once it gives the file's bytes from the old weights; the
// same steps on the new weights then give the new bytes.
struct Form {
  const Node* node;                           // of the old graph
  std::function<Weight(const Node&)> derive;  // takes that node or its counterpart
  std::vector<Operand> sources;               // all that the result depends on, the chief one first
  bool computed = false;                      // by arithmetic, which another compiler may round otherwise

  std::optional<Weight> stored(const Node& version, const Place& place) const;
};

// What a place could hold that is made from this node's operands alone.
std::vector<Form> own_forms(const Node& node, const CompiledOp& op, const Place& place);

// A convolution or product that has absorbed some of the nodes after it.
struct Fold {
  Form filter;
  std::optional<Form> bias;
  int steps;  // how many
};

// Those that could have their filter in a place, the ones that absorb most first. A node that is `apart`
// cannot be absorbed.
std::vector<Fold> folds(const Node& node, const CompiledOp& op, const Place& filter,
                        const std::function<bool(const Operand&)>& apart);

}  // namespace omforge::refitting
