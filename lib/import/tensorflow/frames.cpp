#include "import/tensorflow/frames.h"

namespace omforge::tensorflow {
namespace {

Bytes folder_of(const NodeDef& node) { return node.name.substr(0, node.name.rfind('/') + 1); }

void append(std::vector<Edge>& edges, std::span<const Edge> more) {
  edges.insert(edges.end(), more.begin(), more.end());
}

// Counts a level of brackets while it lives.
class Nesting {
 public:
  explicit Nesting(int& depth) : depth_(depth) {
    require(depth < most_nesting, "branches and loops are nested more than {} deep", most_nesting);
    ++depth_;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

}  // namespace

std::vector<int32_t> ancestors(const Body& body, std::span<const Edge> results,
                               const std::function<bool(int32_t)>& stops) {
  std::vector<bool> seen(body.nodes.size());
  std::vector<int32_t> nodes;
  const auto reach = [&](Edge edge) {
    if (edge.node < 0 || seen[edge.node] || stops(edge.node)) return;
    seen[edge.node] = true;
    nodes.push_back(edge.node);
  };
  std::ranges::for_each(results, reach);
  for (size_t next = 0; next < nodes.size(); ++next)  // NOLINT(modernize-loop-convert): it grows
    std::ranges::for_each(body.nodes[nodes[next]].inputs, reach);
  std::ranges::sort(nodes);
  return nodes;
}

Edge Frames::input_of(int32_t node, size_t slot) const {
  const NodeDef& def = body_.nodes[node];
  require(slot < def.inputs.size() && def.inputs[slot].node >= 0, "input {} of \"{}\" is missing", slot,
          def.name);
  return def.inputs[slot];
}

// Whether it is the Merge at the head of a loop.
bool Frames::carries(int32_t node) const {
  const NodeDef& def = body_.nodes[node];
  return def.op == "Merge" && def.inputs.size() == 2 && body_[input_of(node, 1)].op == "NextIteration";
}

// That of a Switch, without the copies that tf.cond makes of it.
Edge Frames::condition_of(int32_t gate) const {
  Edge condition = input_of(gate, 1);
  for (int step = 0; step < most_nesting && body_[condition].op == "Identity"; ++step)
    condition = input_of(condition.node, 0);
  return condition;
}

bool Frames::is_gate(int32_t node) const {
  const Bytes op = body_.nodes[node].op;
  return op == "Enter" || (op == "Switch" && body_[input_of(node, 1)].op != "LoopCond");
}

// A step backwards. An inner loop or choice is one step, so all its results then count as seen.
std::span<const Edge> Frames::sources(int32_t node, std::unordered_set<int32_t>& seen) {
  const NodeDef& def = body_.nodes[node];
  if (def.op == "Exit") {
    for (const auto& exit : loop(node).exits) seen.insert(exit.first);
    return loop(node).inputs;
  }
  if (def.op != "Merge" || def.inputs.size() < 2 || carries(node)) return def.inputs;
  const Choice& inner = choice(node);
  seen.insert(inner.merges.begin(), inner.merges.end());
  return inner.inputs;
}

Frames::Interior Frames::interior(std::vector<Edge> tensors) {
  const Nesting nesting(depth_);
  Interior found;
  std::unordered_set<int32_t> seen;
  while (!tensors.empty()) {
    const Edge edge = tensors.back();
    tensors.pop_back();
    if (edge.node < 0 || !seen.insert(edge.node).second) continue;
    if (carries(edge.node)) found.carried.push_back(edge.node);
    if (is_gate(edge.node))
      found.gates.push_back(edge);
    else
      append(tensors, sources(edge.node, seen));
  }
  return found;
}

// The output of a Switch from which a branch's tensor comes. The nodes on the way are remembered, since all
// the results of a branch ask. One that is a bare constant is tied to its Switch by a control edge alone.
std::optional<Edge> Frames::switch_before(Edge tensor, bool with_controls) {
  const Nesting nesting(depth_);
  std::unordered_set<int32_t> seen;
  std::vector<std::pair<Edge, size_t>> pending{{tensor, 0}};  // with the length of the way to each
  std::vector<int32_t> way;
  while (!pending.empty()) {
    const auto [edge, length] = pending.back();
    pending.pop_back();
    if (edge.node < 0 || !seen.insert(edge.node).second) continue;
    way.resize(length);
    const auto known = switches_.find(edge.node);
    if (known != switches_.end() || (is_gate(edge.node) && body_[edge].op == "Switch")) {
      const Edge gate = known != switches_.end() ? known->second : edge;
      for (const int32_t node : way) switches_.emplace(node, gate);
      return gate;
    }
    if (is_gate(edge.node)) continue;
    way.push_back(edge.node);
    for (const Edge source : sources(edge.node, seen)) pending.emplace_back(source, length + 1);
    if (!with_controls) continue;
    for (const Edge source : body_[edge].controls) pending.emplace_back(source, length + 1);
  }
  return std::nullopt;
}

void Frames::add_inputs(const Interior& interior, std::vector<Edge>& inputs) const {
  for (const Edge gate : interior.gates) {
    inputs.push_back(input_of(gate.node, 0));
    if (body_[gate].op == "Switch") inputs.push_back(input_of(gate.node, 1));
  }
}

void Frames::group_nodes() {
  if (grouped_) return;
  for (const int32_t node : ancestors(body_, results_, [](int32_t) { return false; })) {
    const NodeDef& def = body_.nodes[node];
    if (def.op == "Exit") exits_by_condition_[input_of(input_of(node, 0).node, 1)].push_back(node);
    if (def.op == "Merge" && def.inputs.size() > 1 && !carries(node))
      merges_by_folder_[folder_of(def)].push_back(node);
  }
  grouped_ = true;
}

const Frames::Merge& Frames::merge(int32_t node) {
  if (const auto found = merges_.find(node); found != merges_.end()) return found->second;
  const NodeDef& def = body_.nodes[node];
  support(def.inputs.size() == 2, "\"{}\" joins more than two branches", def.name);
  if (carries(node)) {
    throw Error(Code::bad_value, fmt::format("\"{}\" is inside a loop", def.name),
                "choose outputs outside the loop, such as its Exit nodes");
  }
  for (const bool with_controls : {false, true}) {
    for (const size_t slot : {0, 1}) {
      const std::optional<Edge> gate = switch_before(input_of(node, slot), with_controls);
      if (!gate) continue;
      const size_t holds = gate->index == 1 ? slot : 1 - slot;
      return merges_[node] = {condition_of(gate->node), {input_of(node, holds), input_of(node, 1 - holds)}};
    }
  }
  fail(Code::invalid_model, "no Switch chooses between the inputs of \"{}\"", def.name);
}

const Frames::Choice& Frames::choice(int32_t merge_node) {
  if (const auto found = choices_.find(merge_node); found != choices_.end()) return *found->second;
  group_nodes();
  const Edge condition = merge(merge_node).condition;
  const auto result = std::make_shared<Choice>(Choice{.merges = {merge_node}, .inputs = {condition}});
  const Bytes folder = folder_of(body_.nodes[merge_node]);
  if (!folder.empty()) {
    for (const int32_t other : merges_by_folder_[folder]) {
      if (other != merge_node && merge(other).condition == condition) result->merges.push_back(other);
    }
  }
  std::vector<Edge> results;
  for (const int32_t node : result->merges) append(results, merge(node).sides);
  add_inputs(interior(results), result->inputs);
  for (const int32_t node : result->merges) choices_.emplace(node, result);
  return *choices_.at(merge_node);
}

const Frames::Loop& Frames::loop(int32_t exit) {
  const Edge condition = input_of(input_of(exit, 0).node, 1);
  if (const auto found = loops_.find(condition); found != loops_.end()) return found->second;
  group_nodes();
  const std::vector<int32_t>& exits = exits_by_condition_[condition];
  std::vector<Edge> results{condition};
  for (const int32_t node : exits) results.push_back(input_of(node, 0));
  const Interior inside = interior(results);

  Loop result{.condition = condition, .merges = inside.carried};
  std::ranges::sort(result.merges);
  for (const int32_t node : result.merges) {
    result.first.push_back(input_of(input_of(node, 0).node, 0));
    result.next.push_back(input_of(node, 1));
  }
  for (const int32_t node : exits) {
    const int32_t head = input_of(input_of(node, 0).node, 0).node;
    const auto merge = std::ranges::lower_bound(result.merges, head);
    require(merge != result.merges.end() && *merge == head, "\"{}\" does not end a loop",
            body_.nodes[node].name);
    result.exits.emplace_back(node, merge - result.merges.begin());
  }
  result.inputs = result.first;
  add_inputs(inside, result.inputs);
  return loops_.emplace(condition, std::move(result)).first->second;
}

}  // namespace omforge::tensorflow
