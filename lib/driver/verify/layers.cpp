#include "driver/verify/layers.h"

#include "ops/op.h"

namespace omforge {
namespace {

// No fusion takes in more source nodes than this.
constexpr size_t most_absorbed = 96;

// The values whose errors may show in a node's results.
Values causes_of(const Node& node, const om::LoadedModel& model) {
  Values causes = node.inputs();
  for (const Graph& subgraph : node.subgraphs)
    causes.insert(causes.end(), subgraph.outputs().begin(), subgraph.outputs().end());
  for (const om::LoadedModel& part : model.parts) {
    if (node.is("PartitionedCall") && node.attr<std::string>("f") == part.name)
      causes.insert(causes.end(), part.graph.outputs().begin(), part.graph.outputs().end());
  }
  return causes;
}

}  // namespace

void Trace::record(const Step& step) {
  for (const Value& value : step.node.outputs) {
    const auto [entry, added] = sketches_.try_emplace(&value);
    if (added) order_.push_back(&value);
    entry->second.add(step.results[value.index].plain());
  }
}

const Sketch* Trace::find(const Value* value) const {
  const auto found = sketches_.find(value);
  return found == sketches_.end() ? nullptr : &found->second;
}

Layers::Layers(const Trace& source, const NamedModel& model, const Trace& file, double limit)
    : source_(source),
      model_(model.loaded),
      names_(model.source_name),
      limit_(limit),
      source_values_(source.values().size()),
      kept_names_(file.values().size()),
      places_(file.values().size()) {
  for (const Value* value : source.values()) source_values_.emplace(value->producer->name, value);
  for (const Value* value : file.values()) kept_names_.insert(source_name(*value->producer));

  for (const Value* value : file.values()) {
    const Node& node = *value->producer;
    // A branch, loop or part only passes on what its own nodes compute.
    if (kind_of(node) == Kind::boundary || !node.subgraphs.empty() || node.is("PartitionedCall")) continue;
    const Sketch& sketch = *file.find(value);
    std::optional<Layer> best;
    for (const Value* candidate : candidates_for(node)) {
      const Sketch& want = *source.find(candidate);
      if (want.size() != sketch.size()) continue;
      const double error = sketch.error_from(want);
      if (!best || error <= best->error) best = {value, candidate, error};
    }
    if (!best || (best->error > limit && !names_.ends_source_node(node))) continue;
    places_[value] = layers_.size();
    layers_.push_back(*best);
  }
}

const Layer* Layers::find(const Value* value) const {
  const auto found = places_.find(value);
  return found == places_.end() ? nullptr : &layers_[found->second];
}

const Layer* Layers::nearest_layer(const Value* value) const {
  while (value != nullptr && find(value) == nullptr) value = value->producer->input(0);
  return find(value);
}

bool Layers::vanished(const Node& source_node) const {
  return kind_of(source_node) != Kind::boundary && !kept_names_.contains(source_node.name);
}

// The results of the node's namesakes, and of the nodes after them that the file lacks.
std::vector<const Value*> Layers::candidates_for(const Node& node) const {
  std::vector<const Value*> found;
  const std::string& name = source_name(node);
  for (auto [entry, end] = source_values_.equal_range(name); entry != end; ++entry)
    found.push_back(entry->second);
  std::ranges::sort(found, {}, &Value::id);
  const size_t most = found.size() + most_absorbed;
  for (size_t next = 0; next < found.size() && found.size() < most; ++next) {
    for (const Use& use : found[next]->uses) {
      if (!vanished(*use.node)) continue;
      for (const Value& output : use.node->outputs) {
        if (source_.find(&output) != nullptr && std::ranges::count(found, &output) == 0)
          found.push_back(&output);
      }
    }
  }
  return found;
}

const Layer* Layers::first_departure(std::vector<const Value*> outputs) const {
  const Layer* first = nullptr;
  const Layer* nearest = nullptr;
  std::unordered_set<const Value*> seen;
  std::ranges::reverse(outputs);
  for (auto& pending = outputs; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || !seen.insert(value).second) continue;
    if (const Layer* layer = find(value)) {
      if (nearest == nullptr) nearest = layer;
      if (layer->error <= limit_) continue;
      if (first == nullptr || layer < first) first = layer;
    }
    std::ranges::copy(causes_of(*value->producer, model_), std::back_inserter(pending));
  }
  return first != nullptr ? first : nearest;
}

Strings Layers::absorbed_by(const Layer& layer) const {
  const std::string& own_name = source_name(*layer.value->producer);
  // Where the numbers are wrong they cannot tell how far the fusion goes, so a chain is followed to its end.
  const Value* last = layer.source;
  while (layer.error > limit_ && last->uses.size() == 1 && vanished(*last->uses[0].node))
    last = last->uses[0].node->output();

  // It reaches back to the values that the file's node reads.
  std::unordered_set<const Value*> read;
  for (const Value* input : layer.value->producer->inputs()) {
    if (const Layer* before = nearest_layer(input)) read.insert(before->source);
  }
  std::vector<const Node*> nodes{last->producer};
  for (size_t next = 0; next < nodes.size() && nodes.size() < most_absorbed; ++next) {
    for (const Value* input : nodes[next]->inputs()) {
      if (source_.find(input) == nullptr || read.contains(input)) continue;
      const Node* node = input->producer;
      if ((node->name == own_name || vanished(*node)) && std::ranges::count(nodes, node) == 0)
        nodes.push_back(node);
    }
  }
  std::ranges::sort(nodes, {}, [](const Node* node) { return node->output()->id; });
  Strings names;
  for (const Node* node : nodes) {
    if (node->name != own_name && std::ranges::count(names, node->name) == 0) names.push_back(node->name);
  }
  return names;
}

}  // namespace omforge
