// Which nodes the user's lists of precision speak of.
#include "passes/listed_types.h"
#include "passes/passes.h"

namespace omforge {

bool PrecisionLists::keeps(const Node& node) const {
  return kept_nodes.contains(node.name) || entry_for(node, kept_types) != kept_types.end();
}

std::optional<Shade> PrecisionLists::shade_of(const Node& node) const {
  const auto entry = entry_for(node, mixed);
  return entry != mixed.end() ? std::optional(entry->second) : std::nullopt;
}

}  // namespace omforge
