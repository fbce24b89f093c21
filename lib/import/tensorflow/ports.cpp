#include "import/tensorflow/ports.h"

#include <set>

#include "import/forms.h"
#include "import/tensorflow/dropout.h"
#include "import/tensorflow/output_types.h"
#include "support/text.h"

namespace omforge::tensorflow {
namespace {

bool is_placeholder(const NodeDef& node) { return is_one_of(node.op, {"Placeholder", "PlaceholderV2"}); }

// Old graphs say "a scalar" where they mean "any shape", so the user's word counts then.
std::optional<Dims> declared_dims(const NodeDef& node, bool is_given) {
  const std::vector<Bytes> shape = node.attribute("shape").texts;
  const std::optional<Ints> sizes = shape.empty() ? std::nullopt : parse_shape(shape[0]);
  if (!sizes || (is_given && sizes->empty())) return std::nullopt;
  Dims dims;
  for (const int64_t size : *sizes) dims.push_back(size < 0 ? Dim::symbol("?") : size);
  return dims;
}

DeclaredInput declare(Bytes name, const NodeDef& node, bool is_given) {
  return {.name = std::string(name), .dims = declared_dims(node, is_given), .channels_last = true};
}

// The nodes that give a branch's condition or a dropout's rate, also by way of elementwise operators.
std::vector<bool> scalar_nodes(const Body& graph) {
  std::vector<Edge> waiting;
  for (const NodeDef& node : graph.nodes) {
    const size_t slot = node.op == "Switch" ? 1 : 0;
    const bool branches = is_one_of(node.op, {"Switch", "If", "StatelessIf", "Case", "StatelessCase"});
    if ((branches || is_dropout_mask(node)) && slot < node.inputs.size())
      waiting.push_back(node.inputs[slot]);
  }
  std::vector<bool> found(graph.nodes.size());
  while (!waiting.empty()) {
    const Edge edge = waiting.back();
    waiting.pop_back();
    if (edge.node < 0 || found[edge.node]) continue;
    found[edge.node] = true;
    const NodeDef& node = graph[edge];
    if (is_one_of(node.op,
                  {"Identity", "Enter", "Switch", "Squeeze", "Cast", "Add", "AddV2", "Sub", "Mul"}) ||
        is_comparison(node.op))
      waiting.insert(waiting.end(), node.inputs.begin(), node.inputs.end());
  }
  return found;
}

// A training flag or a dropout's rate is often declared without a shape.
void assume_scalars(const Body& graph, std::span<const Edge> edges, std::span<DeclaredInput> inputs) {
  std::vector<bool> scalars;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].dims) continue;
    if (scalars.empty()) scalars = scalar_nodes(graph);
    if (scalars[edges[i].node]) inputs[i].dims.emplace();
  }
}

// The sizes of a Caffe or PyTorch model are an easy slip, and would fail at some node further on, if at all.
void refuse_channels_first(const NodeDef& node, const InputShape& given) {
  const Dims own = declared_dims(node, /*is_given=*/true).value_or(Dims{});
  if (own.size() < 4 || own.size() != given.sizes.size()) return;
  const int64_t second = given.sizes[1];
  if (own.back() != second || own[1] == second || given.sizes.back() == second) return;
  Ints sizes = given.sizes;
  std::rotate(sizes.begin() + 1, sizes.begin() + 2, sizes.end());
  throw Error(Code::bad_value,
              fmt::format("--input_shape has the channels of \"{}\" first, but the model has them last: {}",
                          given.name, to_string(own)),
              given.is_range ? fmt::format("move the {} to the end", second)
                             : fmt::format("give {}:{}", given.name, join(sizes, ",")));
}

std::vector<Edge> fed_tensors(const Body& graph, std::span<const InputShape> shapes) {
  std::vector<Edge> edges;
  edges.reserve(shapes.size());
  for (const InputShape& shape : shapes) edges.push_back(graph.find(shape.name));
  return edges;
}

}  // namespace

std::vector<Edge> named_outputs(const Body& graph, std::span<const std::string> items) {
  std::vector<Edge> edges;
  for (const std::string& item : items) {
    edges.push_back(graph.find(item));
    if (edges.back().node >= 0) continue;
    const Bytes name = Bytes(item).substr(0, item.find(':'));
    if (graph.numbers.contains(name)) {
      throw Error(Code::bad_value, fmt::format("in --out_nodes, \"{}\" does not end in a number", item),
                  fmt::format("write the output's number after the name, as in \"{}:0\"", name));
    }
    std::vector<Bytes> names;
    names.reserve(graph.nodes.size());
    for (const NodeDef& node : graph.nodes) names.push_back(node.name);
    const Bytes near = nearest(name, names);
    const auto shown = [&](Edge edge) { return fmt::format("{}:0", graph[edge].name); };
    throw Error(Code::unknown_name, fmt::format("--out_nodes names \"{}\", which is not in the model", item),
                near.empty() ? "the graph ends in " + join(final_nodes(graph, {}), ";", shown)
                             : fmt::format("did you mean \"{}{}\"?", near, item.substr(name.size())));
  }
  return edges;
}

std::vector<Edge> final_nodes(const Body& graph, std::span<const InputShape> shapes) {
  std::vector<bool> skipped(graph.nodes.size());
  for (const NodeDef& node : graph.nodes) {
    for (const auto* edges : {&node.inputs, &node.controls}) {
      for (const Edge edge : *edges) {
        if (edge.node >= 0) skipped[edge.node] = true;
      }
    }
  }
  for (const Edge edge : fed_tensors(graph, shapes)) {
    if (edge.node >= 0) skipped[edge.node] = true;
  }
  std::vector<Edge> edges;
  for (int32_t number = 0; number < std::ssize(graph.nodes); ++number) {
    const NodeDef& node = graph.nodes[number];
    if (skipped[number] || node.inputs.empty() || is_one_of(node.op, {"Assert", "PrintV2", "Switch"}))
      continue;
    // tf.cond leaves these behind, to hang constants on.
    const bool is_pivot =
        node.op == "Identity" && (node.name.ends_with("/pred_id") || node.name.ends_with("/switch_t") ||
                                  node.name.ends_with("/switch_f"));
    if (!is_pivot) edges.push_back({number, 0});
  }
  return edges;
}

void add_inputs(Scope& scope, std::span<const Edge> results, std::span<const InputShape> shapes) {
  const Body& graph = scope.body();
  const std::vector<Edge> fed = fed_tensors(graph, shapes);
  std::vector<Edge> edges;
  std::vector<DeclaredInput> declared;
  std::set<Edge> taken;
  std::vector<bool> is_fed(graph.nodes.size());
  for (size_t i = 0; i < fed.size(); ++i) {
    if (fed[i].node < 0) continue;  // resolve_inputs() refuses it
    if (!taken.insert(fed[i]).second) {
      throw Error(Code::bad_value, fmt::format("--input_shape names \"{}\" twice", graph[fed[i]].name),
                  "give each input once");
    }
    refuse_channels_first(graph[fed[i]], shapes[i]);
    edges.push_back(fed[i]);
    is_fed[fed[i].node] = true;
    declared.push_back(declare(shapes[i].name, graph[fed[i]], /*is_given=*/true));
  }
  const size_t given = edges.size();
  for (const int32_t node : ancestors(graph, results, [&](int32_t other) { return is_fed[other]; })) {
    const NodeDef& def = graph.nodes[node];
    if (!is_placeholder(def)) continue;
    edges.push_back({node, 0});
    declared.push_back(declare(def.name, def, /*is_given=*/false));
  }
  // Beside other inputs, an old graph's scalar is likely to be one: a dropout's rate, or a training flag.
  constexpr int64_t first_with_scalars = 22;
  const auto is_scalar = [](const DeclaredInput& input) { return input.dims && input.dims->empty(); };
  if (scope.context().model.producer < first_with_scalars && std::ranges::all_of(declared, is_scalar)) {
    for (DeclaredInput& input : declared) input.dims.reset();
  }
  assume_scalars(graph, std::span(edges).subspan(given), std::span(declared).subspan(given));
  const auto sizes = resolve_inputs(declared, shapes, [](Bytes) { return false; });
  for (int64_t i = 0; i < std::ssize(edges); ++i) {
    try {
      const Type type{dtype_of_output(graph[edges[i]], edges[i].index), sizes[i]};
      scope.bind(edges[i], add_input(scope.target().graph(), declared[i].name, type, i));
    } catch (Error& error) {
      error.locate(fmt::format("node \"{}\" ({})", declared[i].name, graph[edges[i]].op));
      throw;
    }
  }
}

}  // namespace omforge::tensorflow
