#include "rewrite/rewrite.h"

#include <unordered_map>

#include "ir/flow.h"
#include "support/log.h"
#include "support/text.h"

namespace omforge {
namespace {

// Of one node of the given graph, and of the nodes that come of it.
constexpr size_t most_rewrites = 1000;

// Removes a node that is no longer used, and whatever only it needed, so that use counts stay true.
void erase_unused(Graph& graph, Node& first) {
  for (std::vector<Node*> pending{&first}; !pending.empty();) {
    Node& node = *pending.back();
    pending.pop_back();
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      Value* const input = node.input(slot);
      node.set_input(slot, nullptr);
      if (input != nullptr && is_dead(*input->producer)) pending.push_back(input->producer);
    }
    graph.erase(node);
  }
}

class Engine {
 public:
  Engine(Graph& graph, std::span<const ParsedRule* const> rules, Fusions& fusions,
         const RuleSettings& settings)
      : graph_(graph), rules_(rules), fusions_(fusions), settings_(settings) {}

  bool run() {
    const size_t first_made = graph_.value_count();
    for (next_ = graph_.begin(); next_ != graph_.end();) {
      first_new_ = graph_.value_count();
      Node& root = *next_++;
      if (root.outputs.size() != 1 || root.weight) continue;
      if (root.output()->id < first_made) applied_.clear();
      if (!located(root, [&] { return rewrite(root); })) continue;
      erase_unused(graph_, root);
      while (next_ != graph_.begin() && is_new(*std::prev(next_))) --next_;
    }
    return changed_;
  }

 private:
  bool is_new(const Node& node) const { return node.output()->id >= first_new_; }

  const std::vector<const ParsedRule*>& rules_for(const Node& node) {
    const auto [entry, added] = by_op_.try_emplace(node.op);
    if (!added) return entry->second;
    std::ranges::copy_if(rules_, std::back_inserter(entry->second), [&](const ParsedRule* rule) {
      return rule->pattern.fits(node) && (settings_.from_user ? !fusions_.turned_off(rule->name)
                                                              : fusions_.on(Fusions::graph, rule->name));
    });
    return entry->second;
  }

  bool rewrite(Node& root) {
    for (const ParsedRule* rule : rules_for(root)) {
      Attempt attempt{*rule, root};
      matcher_.search(rule->pattern, root, [this, &attempt] { return try_match(attempt); });
      if (attempt.matched) fusions_.count(Fusions::graph, rule->name, attempt.result != nullptr);
      if (attempt.result == nullptr) continue;
      commit(attempt);
      return true;
    }
    return false;
  }

  struct Attempt {
    const ParsedRule& rule;
    Node& root;
    bool matched = false;
    Value* result = nullptr;
  };

  bool try_match(Attempt& attempt) {
    attempt.matched = true;
    Match match(graph_, attempt.root, matcher_.captures());
    try {
      attempt.result = joins_what_stands_alone(attempt.root) ? match.decline("the user's lists name a node")
                                                             : attempt.rule.rewrite(match);
    } catch (const NotFixed& error) {
      match.decline(error.what());
    }
    const Type& type = attempt.root.output()->type;
    if (attempt.result != nullptr && attempt.result->type != type && may_match(attempt.result->type, type))
      attempt.result = match.decline("its sizes might change");
    if (attempt.result == nullptr) erase_leftovers();
    return attempt.result != nullptr;
  }

  bool joins_what_stands_alone(const Node& root) const {
    const auto stands_alone = [&](const Value* value) { return settings_.stands_alone(*value->producer); };
    return settings_.stands_alone &&
           (settings_.stands_alone(root) || std::ranges::any_of(matcher_.inner_values(), stands_alone));
  }

  void commit(const Attempt& attempt) {
    const auto& [rule, root, matched, result] = attempt;
    if (result->type != root.output()->type) {
      fail(Code::internal, "the rule {} turns {} into {}", rule.name, root.output()->type.str(),
           result->type.str());
    }
    log::debug("{} rewrites \"{}\"", rule.name, root.name);
    replace_uses(root.output(), result);
    erase_leftovers();
    pass_on_flow(root, *result);
    changed_ = true;
    applied_.push_back(rule.name);
    if (applied_.size() > most_rewrites) stop_endless_rules();
  }

  // The nodes that were built for the current root and that nothing reads.
  void erase_leftovers() {
    for (auto after = std::prev(next_); after != graph_.begin() && is_new(*std::prev(after));) {
      if (Node& node = *std::prev(after); is_dead(node))
        graph_.erase(node);
      else
        --after;
    }
  }

  void pass_on_flow(const Node& root, Value& result) {
    std::vector<const Node*> old_nodes{&root};
    for (const Value* value : matcher_.inner_values()) old_nodes.push_back(value->producer);
    if (std::ranges::none_of(old_nodes, [](const Node* node) { return has_flow_attrs(*node); })) return;
    std::vector<Node*> new_nodes;
    for (auto after = std::prev(next_); after != graph_.begin() && is_new(*std::prev(after)); --after)
      new_nodes.push_back(&*std::prev(after));
    inherit_flow(old_nodes, new_nodes);
    inherit_flow(*root.output(), result);
  }

  [[noreturn]] void stop_endless_rules() {
    std::vector<std::string_view> names(applied_.begin() + most_rewrites / 2, applied_.end());
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    throw Error(Code::bad_value,
                fmt::format("the rule{} {} never end{}: stopped after {} rewrites of this node",
                            names.size() > 1 ? "s" : "", join(names, " and "), names.size() > 1 ? "" : "s",
                            most_rewrites),
                "a replacement is matched again, so add a condition that it does not meet");
  }

  Graph& graph_;
  std::span<const ParsedRule* const> rules_;
  Fusions& fusions_;
  const RuleSettings& settings_;
  std::unordered_map<const Signature*, std::vector<const ParsedRule*>> by_op_;
  Matcher matcher_;
  std::list<Node>::iterator next_;  // the node after the current root
  size_t first_new_ = 0;            // the first value built for that root
  std::vector<std::string_view> applied_;
  bool changed_ = false;
};

}  // namespace

Value* Match::find(std::string_view capture) const {
  const auto found = std::ranges::find(captures_, capture, &Captures::value_type::first);
  return found != captures_.end() ? found->second : nullptr;
}

Value* Match::operator[](std::string_view capture) const {
  Value* const value = find(capture);
  ensure(value != nullptr, "a rule asks for a value that its pattern does not capture");
  return value;
}

Value* Match::like(const Node& other, const Values& inputs, const Attrs& changes) {
  Attrs attrs = other.named_attrs();
  attrs.insert(attrs.end(), changes.begin(), changes.end());
  return Builder(graph_, other.name, before_).add(other.op->name, inputs, std::move(attrs));
}

Value* Match::decline(std::string_view reason) const {
  log::debug("\"{}\" stays: {}", root_.name, reason);
  return nullptr;
}

bool apply_rules(Graph& graph, std::span<const ParsedRule* const> rules, Fusions& fusions,
                 const RuleSettings& settings) {
  return !rules.empty() && Engine(graph, rules, fusions, settings).run();
}

bool apply_rules(Graph& graph, std::span<const Rule> rules, Fusions& fusions) {
  std::vector<ParsedRule> parsed(rules.size());
  std::vector<const ParsedRule*> list;
  for (const Rule& rule : rules) {
    ParsedRule& next = parsed[list.size()] = {rule.name, Pattern::parse(rule.pattern), rule.rewrite};
    next.pattern.shared = !rule.exclusive;
    list.push_back(&next);
  }
  return apply_rules(graph, list, fusions);
}

}  // namespace omforge
