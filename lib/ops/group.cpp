#include "ops/group.h"

#include "ir/flow.h"
#include "ops/reformat.h"

namespace omforge {
namespace {

// A member that is a view has no shape input, and so no rule but that it keeps its elements.
void check_member(const Node& member) {
  const Type& type = member.output()->type;
  if (kind_of(member) == Kind::view && !member.is("ReFormat")) {
    require(type.size() == member.input_type(0).size(), "it changes the number of elements");
    return;
  }
  const Type rule = infer_types(member).front();
  require(type.dtype == rule.dtype && type.dims == rule.dims, "its type does not follow from its inputs");
}

void check_chain(Members members, const Values& results) {
  require(results.size() == 1 && results[0] == members.back()->output(), "a chain has one result");
  require(can_be_head(*members.front()) ||
              (is_pointwise(*members.front()) && members.front()->output()->type.rank() > 0),
          "{} cannot start a chain", members.front()->op->name);
  for (size_t i = 1; i < members.size(); ++i) {
    const Node& member = *members[i];
    const Value* previous = members[i - 1]->output();
    require(std::ranges::count(member.inputs(), previous) > 0 &&
                (only_renumbers(member) ||
                 (is_pointwise(member) && member.output()->type.dims == previous->type.dims)),
            "{} cannot be in a chain", member.op->name);
  }
}

void check_alike(Members members) {
  for (const Node* member : members) {
    require(is_pointwise(*member) || reduces_axes(*member), "{} cannot be in a group", member->op->name);
    for (const Value* input : member->inputs()) {
      require(input->type.layout == member->output()->type.layout ||
                  input->type.byte_size() == size_of(input->type.dtype),
              "the layouts of {} differ", member->op->name);
    }
  }
}

Types infer_group(const Node& node) {
  require(node.members != nullptr && node.members->size() > 1, "it has no members");
  size_t slot = 0;
  for (const Node& inner : *node.members) {
    if (inner.is("Data")) {
      require(node.input(slot) != nullptr && node.input_type(slot) == inner.output()->type,
              "its members take other inputs");
      ++slot;
    } else if (!inner.is("NetOutput")) {
      require(inner.outputs.size() == 1 && inner.input(0) != nullptr, "{} cannot be in a group",
              inner.op->name);
      located(inner, [&] { check_member(inner); });
    }
  }
  const std::vector<const Node*> members = members_of(node);
  require(!members.empty() && slot == node.inputs().size(), "its members take other inputs");
  if (is_chain(members))
    check_chain(members, node.members->outputs());
  else
    check_alike(members);
  Types types;
  for (const Value* result : node.members->outputs()) {
    require(!result->producer->is("Data"), "no member gives one of its results");
    types.push_back(result->type);
  }
  return types;
}

// These kernels read all of a tile or row before they write it.
bool works_in_place(const Node& node) {
  constexpr std::string_view by_rows[] = {"SoftmaxV2", "LogSoftmaxV2", "LayerNorm", "RmsNorm",
                                          "InstanceNorm"};
  return kind_of(node) == Kind::elementwise || std::ranges::count(by_rows, node.op->name) > 0;
}

// A tile is stored where it was read from, unless a head reads the input or the members' cells differ.
bool group_may_overwrite(const Node& node, const Value& input) {
  size_t slot = 0;
  for (const Node& inner : *node.members) {
    if (inner.is("Data")) {
      const auto is_head = [](const Use& use) { return can_be_head(*use.node); };
      if (node.input(slot++) == &input && std::ranges::any_of(inner.output()->uses, is_head)) return false;
    } else if (!inner.is("NetOutput") &&
               (only_renumbers(inner) || inner.output()->type.dims != input.type.dims)) {
      return false;
    }
  }
  return true;
}

constexpr OpDef ops[] = {
    {"AutomaticBufferFusionOp(__input*) -> (__output*) pass_name=''", Kind::group, infer_group, lower_group},
};

}  // namespace

std::vector<const Node*> members_of(const Node& node) {
  if (node.members == nullptr) return {&node};
  std::vector<const Node*> members;
  for (const Node& inner : *node.members) {
    if (kind_of(inner) != Kind::boundary) members.push_back(&inner);
  }
  return members;
}

Node& make_group(Graph& graph, std::span<Node* const> nodes, std::string_view pass_name) {
  static const Op &data = *find_op("Data"), &net_output = *find_op("NetOutput"), &op = *find_op(group_op);
  auto members = std::make_unique<Graph>();
  const auto named = std::find_if_not(nodes.rbegin(), nodes.rend() - 1,
                                      [](const Node* node) { return is_conversion(*node); });
  Node& group = graph.add(op, (*named)->name, {}, nodes.back());
  group.attrs[0] = std::string(pass_name);

  // The nodes move over as they are. What they read from outside is replaced by the members' own inputs.
  Values stand_ins;
  Values results;
  const auto is_inside = [&](const Node* node) { return std::ranges::count(nodes, node) > 0; };
  for (Node* node : nodes) {
    if (kind_of(*node) == Kind::view && node->input(1) != nullptr) node->set_input(1, nullptr);
    for (size_t slot = 0; slot < node->inputs().size(); ++slot) {
      Value* const input = node->input(slot);
      if (input == nullptr || is_inside(input->producer)) continue;
      const size_t index = std::ranges::find(group.inputs(), input) - group.inputs().begin();
      if (index == stand_ins.size()) {
        group.set_input(index, input);
        if (has_flow_attrs(*node))
          set_flow(group, {FlowPlace::input, index}, flow_of(*node, {FlowPlace::input, slot}));
        Node& stand_in = members->add(data, "", {});
        stand_in.attrs[0] = static_cast<int64_t>(index);
        members->set_outputs(stand_in, {input->type});
        stand_ins.push_back(stand_in.output());
      }
      node->set_input(slot, stand_ins[index]);
    }
    if (!std::ranges::all_of(node->output()->uses, is_inside, &Use::node)) results.push_back(node->output());
  }

  Types types;
  for (const Value* result : results) types.push_back(result->type);
  graph.set_outputs(group, std::move(types));
  if (std::ranges::any_of(nodes, [](const Node* node) { return has_flow_attrs(*node); }))
    inherit_flow(Members(nodes), std::array{&group});
  for (Value& output : group.outputs) {
    if (has_flow_attrs(*results[output.index]->producer)) inherit_flow(*results[output.index], output);
    for (const Use& use : std::vector(results[output.index]->uses)) {
      if (!is_inside(use.node)) use.node->set_input(use.slot, &output);
    }
  }
  for (Node* node : nodes) members->take(graph, *node);
  members->add(net_output, "Node_Output", results);
  group.members = std::move(members);
  return group;
}

bool may_overwrite(const Node& node, const Value& input, const Value& output) {
  if (input.type != output.type || !output.type.fixed()) return false;
  return node.members != nullptr ? group_may_overwrite(node, input) : works_in_place(node);
}

std::span<const OpDef> group_ops() { return ops; }

}  // namespace omforge
