#include "driver/run/source_names.h"

#include <fmt/core.h>

#include <unordered_set>

namespace omforge {
namespace {

// Removes `start` and a number from the end of a name.
std::string_view without_numbered(std::string_view name, std::string_view start) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return stem.size() < name.size() && stem.ends_with(start) ? stem.substr(0, stem.size() - start.size())
                                                            : name;
}

}  // namespace

SourceNames::SourceNames(const om::LoadedModel& model) {
  add(model.graph);
  for (const om::LoadedModel& part : model.parts) add(part.graph);
}

// Undoes unique_names(), which leaves a shared name to one of its bearers.
void SourceNames::add(const Graph& graph) {
  std::unordered_set<std::string_view> taken(graph.size());
  for (const Node& node : graph) taken.insert(node.name);
  for (const Node& node : graph) {
    const std::string_view shared = without_numbered(node.name, fmt::format("_{}_", node.op->name));
    names_[&node] = without_numbered(taken.contains(shared) ? shared : node.name, "_ascend_mbatch_batch_");
    for (const Graph& subgraph : node.subgraphs) add(subgraph);
  }
}

bool SourceNames::ends_source_node(const Node& node) const {
  const auto is_another = [&](const Use& use) { return (*this)(*use.node) != (*this)(node); };
  return std::ranges::any_of(node.outputs, [&](const Value& output) {
    return output.uses.empty() || std::ranges::any_of(output.uses, is_another);
  });
}

}  // namespace omforge
