// The pattern engine: a rule is a pattern and a function that builds the replacement.
#pragma once

#include "exec/builder.h"
#include "rewrite/fusions.h"
#include "rewrite/matcher.h"

namespace omforge {

// A pattern's match. What it builds goes just before the matched root, under the root's name.
class Match : public Builder {
 public:
  Match(Graph& graph, Node& root, const Captures& captures)
      : Builder(graph, root.name, &root), root_(root), captures_(captures) {}

  Node& root() const { return root_; }
  Value* find(std::string_view capture) const;  // null if it is optional, or in a choice that was not taken
  Value* operator[](std::string_view capture) const;
  Node& node(std::string_view capture) const { return *(*this)[capture]->producer; }
  const Weight& weight(std::string_view capture) const { return *(*this)[capture]->constant(); }

  // A node with another's operator, name and attributes, but for the `changes`.
  Value* like(const Node& other, const Values& inputs, const Attrs& changes = {});

  // For a rule to return when it does not apply after all. The reason goes to the debug log, and what it has
  // built is removed. Asking for a size that only run time will tell declines too.
  Value* decline(std::string_view reason) const;

 private:
  Node& root_;
  const Captures& captures_;
};

// A rule whose replacement needs C++. The others are text: see rule_file.h.
struct Rule {
  std::string_view name;  // the vendor's, where it has such a pass
  std::string_view pattern;
  Value* (*rewrite)(Match&);  // gives the value that replaces the root's
  bool exclusive = true;      // otherwise the whole pattern is `shared`
};

struct ParsedRule {
  std::string_view name;
  Pattern pattern;
  std::function<Value*(Match&)> rewrite;
};

struct RuleSettings {
  // The user's rules are on unless they are turned off by name.
  bool from_user = false;
  // Whether a node must keep its identity, and so cannot be fused with others.
  std::function<bool(const Node&)> stands_alone;
};

// Visits the nodes in order, and each replacement as it is made; the first rule that is on and applies wins.
// Returns whether any did.
bool apply_rules(Graph& graph, std::span<const ParsedRule* const> rules, Fusions& fusions,
                 const RuleSettings& settings = {});
bool apply_rules(Graph& graph, std::span<const Rule> rules, Fusions& fusions);

}  // namespace omforge
