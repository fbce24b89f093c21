// Patterns over the graph, written as formulas:
//
//   Mul(c: Conv2D|MatMulV2(x, w: const), s: const)
//
// A name before a colon captures a value, and a name alone captures any value; used twice, it must be the
// same one. Inputs after the last one listed may be anything. Add, Mul, Maximum and Minimum match in either
// order. In place of operators, `convolution` and `product` stand for all of that kind.
#pragma once

#include "ops/op.h"

namespace omforge {

using Captures = std::vector<std::pair<std::string_view, Value*>>;

class Pattern {
 public:
  // The text must outlive the pattern.
  static Pattern parse(std::string_view text);

  // Whether the outermost operator could be this node's.
  bool fits(const Node& node) const;

  // With `exclusive`, the inner nodes must have no other uses, so that a rewrite really removes them.
  bool match(Value* value, bool exclusive, Captures& captures) const;

 private:
  static Pattern parse(class Scanner& in);
  bool match_inputs(const Node& node, bool swapped, bool exclusive, Captures& captures) const;

  std::string_view capture_;
  bool constant_ = false;
  std::vector<std::string_view> ops_;  // none: any value
  std::vector<Pattern> inputs_;
};

}  // namespace omforge
