#include "device/refit/retraining.h"

#include <ranges>

#include "device/refit/likeness.h"
#include "device/refit/refusal.h"

namespace omforge::refitting {
namespace {

void require_same(bool same, const Node& new_node, std::string_view what) {
  if (!same) refuse(describe(new_node), fmt::format("the two models differ in more than weights: {}", what));
}

void require_same_type(const Type& old_type, const Type& new_type, const Node& new_node) {
  if (old_type != new_type) require_same(false, new_node, old_type.str() + " has become " + new_type.str());
}

void compare_interfaces(const Graph& old_graph, const Graph& new_graph) {
  const Node& sink = *std::prev(new_graph.end());
  const auto name_of_input = [](const Value* input) { return input->producer->name; };
  const auto name_of_output = [](const Graph::OutputName& name) {
    return std::tie(name.node, name.index, name.tensor);
  };
  const std::vector<const Value*> old_inputs = old_graph.inputs();
  const std::vector<const Value*> new_inputs = new_graph.inputs();
  for (size_t i = 0; i < std::min(old_inputs.size(), new_inputs.size()); ++i) {
    const Node& input = *new_inputs[i]->producer;
    require_same(name_of_input(old_inputs[i]) == input.name, input, "the input had another name");
    require_same_type(old_inputs[i]->type, new_inputs[i]->type, input);
  }
  require_same(old_inputs.size() == new_inputs.size(), sink, "the number of inputs");
  require_same(
      std::ranges::equal(old_graph.output_names, new_graph.output_names, {}, name_of_output, name_of_output),
      sink, "the number or the names of the outputs");
}

void compare_settings(const Node& old_node, const Node& new_node) {
  for (size_t i = 0; i < old_node.attrs.size(); ++i) {
    if (old_node.attrs[i] == new_node.attrs[i]) continue;
    require_same(false, new_node, fmt::format("its attribute {}", old_node.op->attrs[i].name));
  }
  for (const Operand& operand : operands_of(old_node))
    require_same_type(old_node.input_type(operand.slot), new_node.input_type(operand.slot), new_node);
  for (const Value& output : old_node.outputs) {
    const Value& new_output = new_node.outputs[output.index];
    require_same_type(output.type, new_output.type, new_node);
    require_same(output.uses.size() == new_output.uses.size(), new_node, "other nodes read its result");
  }
}

}  // namespace

std::vector<Operand> operands_of(const Node& node) {
  std::vector<Operand> operands;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    if (node.input(slot) != nullptr && node.input(slot)->constant() != nullptr)
      operands.push_back({&node, slot});
  }
  return operands;
}

// Nodes are paired from the outputs back, so their order in the files does not matter. They are then compared
// from the inputs on, so that the first difference is a cause and not a consequence.
Retraining::Retraining(const Graph& old_graph, const Graph& new_graph) : counterparts_(old_graph.size()) {
  compare_interfaces(old_graph, new_graph);
  counterparts_[&*std::prev(old_graph.end())] = &*std::prev(new_graph.end());
  for (const Node& node : std::views::reverse(old_graph)) {
    if (!counterparts_.contains(&node)) continue;
    pair_producers(node, counterpart(node));
    nodes_.push_back(&node);
  }
  std::ranges::reverse(nodes_);
  for (const Node* node : nodes_) compare_settings(*node, counterpart(*node));
  for (const Node* node : nodes_) compare_weights(*node);
}

std::string Retraining::name(const Node& old_node) const { return describe(counterpart(old_node)); }

void Retraining::pair_producers(const Node& old_node, const Node& new_node) {
  if (old_node.op != new_node.op) require_same(false, new_node, "in its place was " + describe(old_node));
  require_same(old_node.outputs.size() == new_node.outputs.size(), new_node, "the number of its outputs");
  for (size_t slot = 0; slot < std::max(old_node.inputs().size(), new_node.inputs().size()); ++slot) {
    const Value* before = old_node.input(slot);
    const Value* after = new_node.input(slot);
    require_same((before == nullptr) == (after == nullptr), new_node, "the number of its inputs");
    if (before == nullptr || (before->constant() != nullptr && after->constant() != nullptr)) continue;
    const Node* partner = counterparts_.try_emplace(before->producer, after->producer).first->second;
    // A producer that has kept its name but not its operator is refused in its own turn.
    const bool alike = before->producer->op == partner->op || before->producer->name == partner->name;
    const bool same_wire = partner == after->producer && alike && before->index == after->index &&
                           before->constant() == nullptr && after->constant() == nullptr;
    require_same(same_wire, new_node, "one of its inputs comes from elsewhere");
  }
}

void Retraining::compare_weights(const Node& old_node) {
  const Node& new_node = counterpart(old_node);
  for (const Operand& operand : operands_of(old_node)) {
    if (same_bytes(operand.weight(), *new_node.input(operand.slot)->constant())) continue;
    if (!is_float(operand.weight().dtype())) {
      refuse(describe(new_node),
             "a constant of whole numbers has changed, and such values can be compiled into a kernel");
    }
    changed_.insert(operand);
  }
}

}  // namespace omforge::refitting
