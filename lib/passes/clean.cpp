// Removing what is unused or done twice.
#include <unordered_set>

#include "ops/op.h"
#include "passes/passes.h"

namespace omforge {
namespace {

// Constants up to this size are compared by value. Larger ones are not read, so they must be the same recipe.
constexpr int64_t most_bytes_compared = 64;

std::string small_value(const Weight& weight) {
  if (weight.byte_size() > most_bytes_compared) return {};
  return {reinterpret_cast<const char*>(weight.bytes().get()), static_cast<size_t>(weight.byte_size())};
}

// What a node computes, as a key.
struct Computation {
  Node* node;
  std::string value = node->weight ? small_value(*node->weight) : "";

  bool operator==(const Computation& other) const {
    const Node& a = *node;
    const Node& b = *other.node;
    if (a.op != b.op || a.inputs() != b.inputs() || a.attrs != b.attrs ||
        a.output()->type != b.output()->type)
      return false;
    return !a.weight || (value.empty() ? a.weight->same_recipe(*b.weight) : value == other.value);
  }

  struct Hash {
    size_t operator()(const Computation& key) const {
      const Node& node = *key.node;
      size_t hash = std::hash<std::string_view>{}(node.weight ? key.value : node.op->name);
      const auto mix = [&](size_t more) { hash = hash * 1'000'003 + more; };
      if (node.weight && key.value.empty()) mix(reinterpret_cast<size_t>(node.weight->source()));
      for (const Value* input : node.inputs()) mix(input != nullptr ? input->id : 0);
      for (const AttrValue& attr : node.attrs) {  // the slices of one tensor differ in nothing else
        if (const auto* values = std::get_if<Ints>(&attr)) std::ranges::for_each(*values, mix);
      }
      return hash;
    }
  };
};

}  // namespace

void remove_dead_code(Graph& graph, PassContext&) {
  for (auto after = graph.end(); after != graph.begin();) {
    Node& node = *std::prev(after);
    if (is_dead(node))
      graph.erase(node);
    else
      --after;
  }
}

void merge_common_nodes(Graph& graph, PassContext&) {
  std::unordered_set<Computation, Computation::Hash> seen(graph.size());
  for (auto at = graph.begin(); at != graph.end();) {
    Node& node = *at++;
    if (node.outputs.empty()) continue;
    const auto [earlier, added] = seen.insert({&node});
    if (added) continue;
    for (Value& output : node.outputs) replace_uses(&output, &earlier->node->outputs[output.index]);
    graph.erase(node);
  }
}

// The application brings a buffer for each output, which some node must write.
void separate_outputs(Graph& graph, PassContext&) {
  Node& sink = *std::prev(graph.end());
  std::unordered_set<const Value*> taken;
  for (size_t slot = 0; slot < sink.inputs().size(); ++slot) {
    Value* const value = sink.input(slot);
    if (kind_of(*value->producer) != Kind::boundary && taken.insert(value).second) continue;
    Node& copy = add_node(graph, "Identity", graph.output_names[slot].tensor + "_copy", {value}, {}, &sink);
    graph.set_outputs(copy, {value->type});
    sink.set_input(slot, copy.output());
  }
}

}  // namespace omforge
