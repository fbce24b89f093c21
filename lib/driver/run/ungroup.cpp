#include "driver/run/ungroup.h"

#include <unordered_map>

#include "ops/op.h"

namespace omforge {
namespace {

void open_group(Graph& graph, Node& group) {
  std::unordered_map<const Value*, Value*> copies{{nullptr, nullptr}};
  Node* last = nullptr;
  for (const Node& member : *group.members) {
    Values inputs;
    for (const Value* input : member.inputs()) inputs.push_back(copies.at(input));
    if (member.is("Data")) {
      copies[member.output()] = group.input(member.attr<int64_t>("index"));
    } else if (member.is("NetOutput")) {
      for (Value& output : group.outputs) replace_uses(&output, inputs[output.index]);
    } else {
      last = &add_node(graph, member.op->name, member.name, inputs, member.named_attrs(), &group);
      graph.set_outputs(*last, {member.output()->type});
      copies[member.output()] = last->output();
    }
  }
  if (last != nullptr) last->name = group.name;  // by which the file knows it
  graph.erase(group);
}

bool open_groups(Graph& graph) {
  bool any = false;
  for (auto at = graph.begin(); at != graph.end();) {
    Node& node = *at++;
    for (Graph& subgraph : node.subgraphs) any |= open_groups(subgraph);
    if (node.members == nullptr) continue;
    open_group(graph, node);
    any = true;
  }
  return any;
}

bool ungroup(om::LoadedModel& model) {
  bool any = open_groups(model.graph);
  if (any && !model.varies) {
    MemoryPlan plan = plan_memory(model.graph);
    for_each_node(model.graph, [&](const Node& node) {
      if (node.weight) plan.offsets[node.output()->id] = model.plan.offset(*node.output());
    });
    model.plan = std::move(plan);
  }
  for (om::LoadedModel& part : model.parts) any |= ungroup(part);
  return any;
}

}  // namespace

std::optional<om::LoadedModel> load_ungrouped(const om::ModelFile& file) {
  om::LoadedModel model = om::load_model(file);
  return ungroup(model) ? std::optional(std::move(model)) : std::nullopt;
}

}  // namespace omforge
