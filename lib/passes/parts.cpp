#include "passes/parts.h"

#include <functional>
#include <unordered_map>

#include "ops/cube.h"
#include "ops/op.h"

namespace omforge {
namespace {

// With fewer nodes, and none for the cube, handing over to a part would cost more than it saves.
constexpr int64_t least_nodes = 4;

bool is_edge(const Node& node) { return kind_of(node) == Kind::boundary; }
bool is_varying(int64_t stage) { return stage % 2 == 1; }

// Even stages are fixed and odd ones vary. A node is in the earliest stage that its inputs allow.
using Stages = std::unordered_map<const Node*, int64_t>;

Stages stages_of(const Graph& graph, const std::function<bool(const Node&)>& varies) {
  Stages stages;
  for (const Node& node : graph) {
    int64_t stage = 0;
    for (const Value* input : node.inputs()) {
      if (input != nullptr && !is_edge(*input->producer)) stage = std::max(stage, stages[input->producer]);
    }
    if (!is_edge(node)) stages[&node] = stage + (is_varying(stage) != varies(node) ? 1 : 0);
  }
  return stages;
}

Stages choose_stages(const Graph& graph) {
  const auto computes_sizes = [](const Node& node) { return node.output()->contents != nullptr; };
  const Stages first =
      stages_of(graph, [&](const Node& node) { return !is_fixed(node) || computes_sizes(node); });
  std::map<int64_t, int64_t> worth;
  for (const auto& [node, stage] : first) {
    if (is_float(node->output()->type.dtype)) worth[stage] += is_cube(*node) ? least_nodes : 1;
  }
  return stages_of(graph, [&](const Node& node) {
    const int64_t stage = first.at(&node);
    return is_varying(stage) || worth[stage] < least_nodes;
  });
}

class Splitter {
 public:
  Parts run(Graph& graph, const Stages& stages, const std::string& name) && {
    std::map<int64_t, std::vector<Node*>> members;
    for (Node& node : graph) {
      if (node.is("Data")) in_root_[node.output()] = result_.root.add_copy(node, {}).output();
      if (!is_edge(node)) members[stages.at(&node)].push_back(&node);
    }
    for (const auto& [stage, nodes] : members) {
      const auto is_outside = [&, own = stage](const Use& use) {
        return is_edge(*use.node) || stages.at(use.node) != own;
      };
      add_part(fmt::format("{}_sub_{}_{}", name, result_.parts.size(), is_varying(stage) ? "unknow" : "know"),
               !is_varying(stage), nodes, is_outside);
    }
    Values outputs;
    for (const Value* output : graph.outputs()) outputs.push_back(in_root_.at(output));
    add_node(result_.root, "NetOutput", "Node_Output", outputs, {});
    result_.root.output_names = graph.output_names;
    return std::move(result_);
  }

 private:
  void add_part(const std::string& name, bool fixed, const std::vector<Node*>& nodes,
                const auto& is_outside) {
    Graph part;
    std::unordered_map<const Value*, Value*> in_part{{nullptr, nullptr}};
    Values arguments;
    const auto bring_in = [&](const Value& outer) {
      if (outer.constant() != nullptr) return part.add_copy(*outer.producer, {}).output();
      const int64_t index = std::ssize(arguments);
      Node& data = add_node(part, "Data", fmt::format("{}_arg_{}", name, index), {}, {{"index", index}});
      data.notes["_parent_node_index"] = index;
      part.set_outputs(data, {outer.type});
      arguments.push_back(in_root_.at(&outer));
      return data.output();
    };
    std::vector<const Value*> leaving;
    for (Node* node : nodes) {
      Values inputs;
      for (const Value* input : node->inputs()) {
        if (!in_part.contains(input)) in_part[input] = bring_in(*input);
        inputs.push_back(in_part[input]);
      }
      Node& copy = part.add_copy(*node, inputs);
      for (const Value& output : node->outputs) {
        in_part[&output] = &copy.outputs[output.index];
        if (std::ranges::any_of(output.uses, is_outside)) leaving.push_back(&output);
      }
    }

    Values results;
    Types types;
    for (const Value* value : leaving) {
      const std::string& producer = value->producer->name;
      results.push_back(in_part[value]);
      types.push_back(value->type);
      part.output_names.push_back({producer, static_cast<int64_t>(value->index), producer});
    }
    add_node(part, "NetOutput", name + "_output", results, {});
    Node& call = add_node(result_.root, "PartitionedCall", name, arguments, {{"f", name}});
    result_.root.set_outputs(call, std::move(types));
    for (Value& output : call.outputs) in_root_[leaving[output.index]] = &output;
    result_.parts.push_back({name, std::move(part), fixed});
  }

  Parts result_;
  std::unordered_map<const Value*, Value*> in_root_;
};

}  // namespace

Parts split_into_parts(Graph graph, const std::string& name) {
  const Stages stages = choose_stages(graph);
  if (std::ranges::all_of(stages, [](const auto& entry) { return is_varying(entry.second); }))
    return {std::move(graph)};
  return Splitter().run(graph, stages, name);
}

}  // namespace omforge
