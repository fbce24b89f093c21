#include "passes/fuse.h"

#include <atomic>
#include <mutex>

#include "rewrite/rule_file.h"
#include "support/parallel.h"
#include "support/text.h"

namespace omforge {
namespace {

// A file of rules is parsed only for a graph that has the operators which its rules cannot do without.
struct BuiltIn {
  std::string_view text;
  std::string_view needs;  // as in "A|B C": A or B, and C
  std::once_flag parsed;
  const RuleFile* file = nullptr;  // lasts until the process ends

  const RuleFile& rules() {
    std::call_once(parsed, [&] { file = new RuleFile(std::string(text), "omforge's own rules"); });
    return *file;
  }
};

// The tables `formulas` and `moves`, from the lists in meson.build.
#include "passes/built_in_rules.h"

// From then on, a graph parses what it needs itself, and the idle core has better things to do.
constinit std::atomic<bool> rules_were_needed = false;

void add_rules(const RuleFile& file, std::vector<const ParsedRule*>& rules) {
  for (const ParsedRule& rule : file.rules()) rules.push_back(&rule);
}

void apply_built_in(Graph& graph, std::span<BuiltIn> files, PassContext& context) {
  rules_were_needed = true;
  std::vector<const Signature*> present;
  for (const Node& node : graph) {
    if (std::ranges::find(present, node.op) == present.end()) present.push_back(node.op);
  }
  const auto is_present = [&](std::string_view op) {
    return std::ranges::find(present, op, &Signature::name) != present.end();
  };
  const auto has_one_of = [&](std::string_view ops) {
    return std::ranges::any_of(split(ops, '|'), is_present);
  };
  std::vector<const ParsedRule*> rules;
  for (BuiltIn& one : files) {
    if (std::ranges::all_of(split(one.needs, ' '), has_one_of)) add_rules(one.rules(), rules);
  }
  apply_rules(graph, rules, context.fusions,
              {.stands_alone = [&](const Node& node) { return context.lists.keeps(node); }});
}

}  // namespace

void parse_rules_in_background() {
  for (const std::span<BuiltIn> files : {std::span<BuiltIn>(formulas), std::span<BuiltIn>(moves)}) {
    in_background([rest = files]() mutable {
      if (rules_were_needed) return false;
      rest.front().rules();
      rest = rest.subspan(1);
      return !rest.empty();
    });
  }
}

void apply_user_rules(Graph& graph, PassContext& context) {
  if (context.fusions.user_rules == nullptr) return;
  std::vector<const ParsedRule*> rules;
  add_rules(*context.fusions.user_rules, rules);
  apply_rules(graph, rules, context.fusions, {.from_user = true});
}

// The vendor's compiler has fusions of its own, and knows which of these operators the chip has.
void fuse_formulas(Graph& graph, PassContext& context) {
  if (!context.for_vendor) apply_built_in(graph, formulas, context);
}

void fuse_moves(Graph& graph, PassContext& context) {
  if (context.for_vendor) return;
  if (fuse_heads(graph, context)) simplify_moves(graph, context);
  apply_built_in(graph, moves, context);
}

}  // namespace omforge
