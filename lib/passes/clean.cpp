// Removing what is unused or done twice.
#include <unordered_set>
#include <utility>

#include "ops/op.h"
#include "passes/passes.h"

namespace omforge {
namespace {

// Hashes and compares nodes by what they compute.
struct Computation {
  size_t operator()(const Node* node) const {
    size_t hash = node->weight ? node->weight->hash() : std::hash<std::string_view>{}(node->op->name);
    const auto mix = [&](size_t more) { hash = hash * 1'000'003 + more; };
    for (const Value* input : node->inputs()) mix(input != nullptr ? input->id : 0);
    // Many readers of one tensor may differ in nothing but an attribute.
    const auto mix_attr = [&]<class T>(const T& value) {
      if constexpr (std::is_same_v<T, Ints>)
        std::ranges::for_each(value, mix);
      else if constexpr (!std::is_same_v<T, Strings>)
        mix(std::hash<T>{}(value));
    };
    for (const AttrValue& attr : node->attrs) std::visit(mix_attr, attr);
    return hash;
  }

  bool operator()(const Node* a, const Node* b) const {
    return a->op == b->op && a->inputs() == b->inputs() && a->attrs == b->attrs &&
           (a->weight ? *a->weight == *b->weight : a->notes == b->notes) &&
           std::ranges::equal(a->outputs, b->outputs, {}, &Value::type, &Value::type);
  }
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
  std::unordered_set<Node*, Computation, Computation> seen(graph.size());
  for (auto at = graph.begin(); at != graph.end();) {
    Node& node = *at++;
    if (node.outputs.empty() || !node.subgraphs.empty()) continue;
    const auto [earlier, added] = seen.insert(&node);
    if (added) continue;
    for (Value& output : node.outputs) replace_uses(&output, &(*earlier)->outputs[output.index]);
    graph.erase(node);
  }
}

// Each result has a buffer of its own, the application's or the parent node's, which some node must write.
void separate_outputs(Graph& graph, PassContext&) {
  const auto separate = [](Graph& part, bool is_loop) {
    Node& sink = *std::prev(part.end());
    std::unordered_set<const Value*> taken;
    for (size_t slot = 0; slot < sink.inputs().size(); ++slot) {
      Value* const value = sink.input(slot);
      const Node& producer = *value->producer;
      const bool stays_put =
          is_loop && producer.is("Data") && std::cmp_equal(producer.attr<int64_t>("index"), slot);
      if (stays_put || (kind_of(producer) != Kind::boundary && taken.insert(value).second)) continue;
      Node& copy = add_node(part, "Identity", producer.name + "_copy", {value}, {}, &sink);
      part.set_outputs(copy, {value->type});
      sink.set_input(slot, copy.output());
    }
  };
  separate(graph, false);
  for_each_node(graph, [&](Node& node) {
    for (Graph& part : node.subgraphs) separate(part, node.is("While"));
  });
}

}  // namespace omforge
