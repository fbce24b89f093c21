#include "ir/graph.h"

#include <unordered_map>

#include "support/error.h"
#include "support/utf8.h"

namespace omforge {

void Node::set_input(size_t slot, Value* value) {
  if (slot >= inputs_.size()) {
    inputs_.resize(slot + 1);
    use_indices_.resize(slot + 1);
  }
  if (Value* old = inputs_[slot]) {
    const Use moved = old->uses.back();
    old->uses[use_indices_[slot]] = moved;
    moved.node->use_indices_[moved.slot] = use_indices_[slot];
    old->uses.pop_back();
  }
  inputs_[slot] = value;
  if (value != nullptr) {
    use_indices_[slot] = value->uses.size();
    value->uses.push_back({this, slot});
  }
}

bool Node::has_attr(std::string_view attr_name) const {
  return std::ranges::find(op->attrs, attr_name, &Attr::name) != op->attrs.end();
}

size_t Node::attr_index(std::string_view attr_name) const {
  const auto found = std::ranges::find(op->attrs, attr_name, &Attr::name);
  require(found != op->attrs.end(), "{} has no attribute {}", op->name, attr_name);
  return found - op->attrs.begin();
}

void Node::set_attr(std::string_view attr_name, AttrValue value) {
  AttrValue& stored = attrs[attr_index(attr_name)];
  require(stored.index() == value.index(), "the attribute {} of {} has the wrong type", attr_name, op->name);
  stored = std::move(value);
}

Attrs Node::named_attrs() const {
  Attrs result;
  for (size_t i = 0; i < attrs.size(); ++i) result.push_back({op->attrs[i].name, attrs[i]});
  return result;
}

std::vector<const Value*> Graph::inputs() const {
  std::vector<const Value*> result;
  for (auto node = begin(); node != end() && result.size() < input_count_; ++node) {
    if (node->is("Data")) result.push_back(node->output());
  }
  std::ranges::stable_sort(result, {},
                           [](const Value* input) { return input->producer->attr<int64_t>("index"); });
  return result;
}

Node& Graph::add(const Signature& op, std::string name, const Values& inputs, Node* before) {
  const auto place = nodes_.emplace(before != nullptr ? before->place_ : nodes_.end());
  Node& node = *place;
  node.place_ = place;
  node.op = &op;
  if (node.is("Data")) ++input_count_;
  node.serial = *value_count_;
  node.name = std::move(name);
  node.attrs.reserve(op.attrs.size());
  for (const Attr& attr : op.attrs) node.attrs.push_back(attr.value);
  size_t count = inputs.size();
  while (count > 0 && inputs[count - 1] == nullptr) --count;
  node.inputs_ = Values(count);
  node.use_indices_ = std::vector<size_t>(count);
  while (count-- > 0) node.set_input(count, inputs[count]);
  return node;
}

void Graph::set_outputs(Node& node, std::vector<Type> types) {
  node.outputs.reserve(types.size());
  for (Type& type : types)
    node.outputs.push_back({&node, node.outputs.size(), (*value_count_)++, std::move(type)});
}

Node& Graph::add_copy(const Node& node, const Values& inputs) {
  Node& copy = add(*node.op, node.name, inputs);
  copy.attrs = node.attrs;
  if (node.weight) copy.weight = std::make_unique<Weight>(*node.weight);
  copy.notes = node.notes;
  std::vector<Type> types;
  types.reserve(node.outputs.size());
  for (const Value& output : node.outputs) types.push_back(output.type);
  set_outputs(copy, std::move(types));
  for (const Graph& subgraph : node.subgraphs) {
    Graph& own = copy.subgraphs.emplace_back(adopt({}));
    std::unordered_map<const Value*, Value*> copies{{nullptr, nullptr}};
    for (const Node& inner : subgraph) {
      Values inner_inputs;
      for (const Value* input : inner.inputs()) inner_inputs.push_back(copies.at(input));
      for (Value& output : own.add_copy(inner, inner_inputs).outputs)
        copies[&inner.outputs[output.index]] = &output;
    }
  }
  return copy;
}

void Graph::erase(Node& node) {
  for (const Value& output : node.outputs) ensure(output.uses.empty(), "a node is removed while in use");
  for (size_t slot = 0; slot < node.inputs_.size(); ++slot) node.set_input(slot, nullptr);
  if (node.is("Data")) --input_count_;
  nodes_.erase(node.place_);
}

void Graph::move_to_end(Node& node) { nodes_.splice(nodes_.end(), nodes_, node.place_); }

void Graph::take(Graph& other, Node& node) {
  ensure(!node.is("Data"), "an input is moved to another graph");
  nodes_.splice(nodes_.end(), other.nodes_, node.place_);
  for (Value& output : node.outputs) output.id = (*value_count_)++;
}

Graph Graph::adopt(Graph graph) const {
  graph.value_count_ = value_count_;
  for (Node& node : graph) {
    for (Value& output : node.outputs) output.id = (*value_count_)++;
    for (Graph& subgraph : node.subgraphs) subgraph = adopt(std::move(subgraph));
  }
  return graph;
}

void Graph::renumber() { *this = Graph().adopt(std::move(*this)); }

bool is_dead(const Node& node) {
  const auto unused = [](const Value& output) { return output.uses.empty(); };
  return !node.outputs.empty() && std::ranges::all_of(node.outputs, unused) && !node.is("Data");
}

void replace_uses(Value* old_value, Value* new_value) {
  while (old_value != new_value && !old_value->uses.empty()) {
    const Use use = old_value->uses.back();
    use.node->set_input(use.slot, new_value);
  }
}

std::vector<std::string> unique_names(const Graph& graph) {
  // A shared name goes to an input, else to the last node that bears it: the one that gives the result.
  struct Claim {
    const Node* owner = nullptr;
    int64_t others = 0;
  };
  std::unordered_map<std::string_view, Claim> claims(graph.size());
  std::vector<decltype(claims)::pointer> claim_of;
  claim_of.reserve(graph.size());
  for (const Node& node : graph) {
    // A name that is not UTF-8 counts as none, since the runtime would refuse the whole file for it.
    const std::string_view wanted = is_utf8(node.name) ? node.name : std::string_view();
    const Node*& owner = claim_of.emplace_back(&*claims.try_emplace(wanted).first)->second.owner;
    if (owner == nullptr || !owner->is("Data")) owner = &node;
  }
  std::vector<std::string> names;
  names.reserve(graph.size());
  for (const Node& node : graph) {
    auto& [wanted, claim] = *claim_of[names.size()];
    std::string& name = names.emplace_back(wanted);
    if (claim.owner == &node && !name.empty()) continue;
    do {
      name = fmt::format("{}_{}_{}", wanted, node.op->name, claim.others++);
    } while (claims.contains(name));
  }
  return names;
}

}  // namespace omforge
