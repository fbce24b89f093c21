// Which nodes the user's lists of precision speak of.
#include "passes/passes.h"

namespace omforge {
namespace {

// Users name a type as their model or the vendor's parser has it: without the D that says that its constant
// inputs have become attributes, and often without its version.
template <class List>
auto entry_for(const Node& node, const List& list) {
  std::string_view type = node.op->name;
  auto entry = list.find(type);
  if (entry == list.end() && type == "Square") return list.find("Pow");
  for (const std::string_view suffix : {"D", "V2", "V3"}) {
    if (entry != list.end() || !type.ends_with(suffix)) continue;
    type.remove_suffix(suffix.size());
    entry = list.find(type);
  }
  return entry;
}

}  // namespace

bool PrecisionLists::keeps(const Node& node) const {
  return kept_nodes.contains(node.name) || (!kept_types.empty() && entry_for(node, kept_types) != kept_types.end());
}

std::optional<Shade> PrecisionLists::shade_of(const Node& node) const {
  const auto entry = entry_for(node, mixed);
  return entry != mixed.end() ? std::optional(entry->second) : std::nullopt;
}

}  // namespace omforge
