#include "rewrite/pattern.h"

#include "ir/scanner.h"

namespace omforge {
namespace {

std::optional<Kind> kind_named(std::string_view word) {
  if (word == "convolution") return Kind::convolution;
  if (word == "product") return Kind::product;
  return std::nullopt;
}

bool commutes(const Node& node) {
  return node.is("Add") || node.is("Mul") || node.is("Maximum") || node.is("Minimum");
}

}  // namespace

Pattern Pattern::parse(std::string_view text) {
  Scanner in(text);
  Pattern pattern = parse(in);
  if (pattern.ops_.empty() || !in.done()) in.fail("a pattern is one operator with its inputs");
  return pattern;
}

Pattern Pattern::parse(Scanner& in) {
  Pattern pattern;
  std::string_view word = in.word();
  if (in.accept(":")) {
    pattern.capture_ = word;
    word = in.word();
  }
  if (word == "const") {
    pattern.constant_ = true;
  } else if (kind_named(word) || (word[0] >= 'A' && word[0] <= 'Z')) {
    for (pattern.ops_ = {word}; in.accept("|");) pattern.ops_.push_back(in.word());
    for (const std::string_view op : pattern.ops_) {
      if (!kind_named(op) && find_op(op) == nullptr) in.fail(fmt::format("there is no operator {}", op));
    }
    in.list("(", ")", [&] { pattern.inputs_.push_back(parse(in)); });
  } else {
    pattern.capture_ = word;
  }
  return pattern;
}

bool Pattern::fits(const Node& node) const {
  return std::ranges::any_of(
      ops_, [&](std::string_view op) { return node.is(op) || kind_named(op) == kind_of(node); });
}

bool Pattern::match(Value* value, bool exclusive, Captures& captures) const {
  if (value == nullptr || (constant_ && value->constant() == nullptr)) return false;
  if (!capture_.empty()) {
    const auto earlier = std::ranges::find(captures, capture_, &Captures::value_type::first);
    if (earlier != captures.end() && earlier->second != value) return false;
    captures.emplace_back(capture_, value);
  }
  if (ops_.empty()) return true;
  const Node& node = *value->producer;
  if (!fits(node)) return false;
  const size_t captured = captures.size();
  if (match_inputs(node, false, exclusive, captures)) return true;
  captures.resize(captured);
  return commutes(node) && match_inputs(node, true, exclusive, captures);
}

bool Pattern::match_inputs(const Node& node, bool swapped, bool exclusive, Captures& captures) const {
  for (size_t slot = 0; slot < inputs_.size(); ++slot) {
    Value* const input = node.input(swapped ? 1 - slot : slot);
    const bool inner = !inputs_[slot].ops_.empty();
    if (exclusive && inner && input != nullptr && input->uses.size() > 1) return false;
    if (!inputs_[slot].match(input, exclusive, captures)) return false;
  }
  return true;
}

}  // namespace omforge
