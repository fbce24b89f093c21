#include "import/air/import.h"

#include "import/air/flow_attrs.h"
#include "import/air/wire.h"
#include "import/forms.h"
#include "import/tensorflow/channels.h"
#include "import/tensorflow/ports.h"

namespace omforge {
namespace air {
namespace {

// MindSpore describes an input on both sides of its operator, and others only on one.
Descriptor descriptor_of(const NodeDef& data) {
  const Descriptor input = Descriptor::parse(raw_attribute(data, input_descriptor));
  const Descriptor output = Descriptor::parse(raw_attribute(data, output_descriptor));
  return output.type == 0 || (input.type != 0 && !input.sizes.empty()) ? input : output;
}

std::optional<Dims> declared_dims(const Ints& sizes) {
  if (sizes == Ints{-2}) return std::nullopt;
  Dims dims;
  for (const int64_t size : sizes) dims.push_back(size < 0 ? Dim::symbol("?") : size);
  return dims;
}

// Published commands give AIR files shapes under names that they lack, and atc passes over those.
void add_inputs(const Model& model, tensorflow::Scope& scope, std::span<const InputShape> shapes) {
  std::vector<DeclaredInput> declared;
  std::unordered_set<Bytes> names;
  for (const int32_t number : model.inputs) {
    const NodeDef& data = model.graph.nodes[number];
    names.insert(data.name);
    declared.push_back({std::string(data.name), declared_dims(descriptor_of(data).sizes)});
  }
  require(names.size() == declared.size(), "two of its inputs have the same name");
  std::vector<InputShape> given;
  for (const InputShape& shape : shapes) {
    if (names.contains(shape.name)) {
      given.push_back(shape);
    } else {
      scope.context().warnings.push_back(fmt::format(
          "--input_shape names \"{}\", which is no input of the model, and is ignored", shape.name));
    }
  }
  const auto sizes = resolve_inputs(declared, given, [](Bytes) { return false; });
  Graph& graph = scope.target().graph();
  for (size_t i = 0; i < declared.size(); ++i) {
    const Type type{descriptor_of(model.graph.nodes[model.inputs[i]]).dtype(), sizes[i]};
    scope.bind({model.inputs[i], 0}, add_input(graph, declared[i].name, type, static_cast<int64_t>(i)));
  }
}

Imported import_graph(const Model& model, const std::vector<Edge>& results, const Strings& tensor_names,
                      std::span<const InputShape> shapes) {
  tensorflow::Context context{model};
  tensorflow::Target target;
  tensorflow::Scope scope(context, target, results);
  add_inputs(model, scope, shapes);
  const Values outputs = scope.run(results);
  for (size_t i = 0; i < results.size(); ++i) {
    target.graph().output_names.push_back({std::string(model.graph[results[i]].name), results[i].index,
                                           i < tensor_names.size() ? tensor_names[i] : ""});
  }
  Graph graph = target.finish(outputs);
  tensorflow::keep_channels_first(graph);
  keep_flow_attrs(model, graph);
  return {std::move(graph), model.files.paths(), std::move(context.warnings)};
}

}  // namespace
}  // namespace air

Source open_air(const std::filesystem::path& path, std::span<const std::string> outputs) {
  const auto model = std::make_shared<const air::Model>(path);
  std::vector<air::Edge> results =
      outputs.empty() ? model->graph.results : tensorflow::named_outputs(model->graph, outputs);
  if (results.empty()) results = tensorflow::final_nodes(model->graph, {});
  if (results.empty())
    throw Error(Code::empty_graph, "the graph has no outputs", "name them with --out_nodes");
  // Applications see the source's names only if every output has one.
  const bool named = outputs.empty() && std::ranges::count(model->output_tensors, "") == 0;
  return [=](std::span<const InputShape> shapes) {
    return air::import_graph(*model, results, named ? model->output_tensors : Strings{}, shapes);
  };
}

}  // namespace omforge
