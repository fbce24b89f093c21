#include "driver/recorded.h"

#include <unordered_set>

#include "support/text.h"

namespace omforge {
namespace {

// Removes `start` and a number from the end of a name.
std::string_view without_numbered(std::string_view name, std::string_view start) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return stem.size() < name.size() && stem.ends_with(start) ? stem.substr(0, stem.size() - start.size())
                                                            : name;
}

// Not the dash in "model - Copy.onnx", nor that in "net -v2.onnx".
bool starts_flag(std::string_view word) {
  if (!word.starts_with('-')) return false;
  const bool is_named = std::ranges::count(flags(), word.substr(1), &Flag::name) > 0;
  return is_named || (word.starts_with("--") ? word.size() > 2 : word.find('=') != std::string_view::npos);
}

}  // namespace

// The command has lost its quotes, so a value runs on until the next flag.
Arguments recorded_flags(std::string_view command) try {
  std::vector<std::string> words;
  for (const std::string_view word : split(trim(command), ' ')) {
    const bool in_value =
        words.size() > 1 && (!words.back().starts_with('-') || words.back().find('=') != std::string::npos);
    if (in_value && !starts_flag(word))
      words.back() += fmt::format(" {}", word);
    else
      words.emplace_back(word);
  }
  for (std::string& word : words) word = std::string(trim(word));
  Arguments arguments = read_arguments(words);
  arguments.unknown.clear();
  return arguments;
} catch (const Error&) {
  return {};
}

SourceNames::SourceNames(const om::LoadedModel& model) {
  add(model.graph);
  for (const om::LoadedModel& part : model.parts) add(part.graph);
}

// Undoes unique_names(), which leaves a shared name to one of its bearers.
void SourceNames::add(const Graph& graph) {
  std::unordered_set<std::string_view> taken;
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
