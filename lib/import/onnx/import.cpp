#include "import/onnx/import.h"

#include "import/forms.h"
#include "import/framework.h"
#include "import/onnx/noise.h"
#include "import/onnx/outputs.h"
#include "import/onnx/scope.h"
#include "ops/op.h"

namespace omforge {
namespace onnx {
namespace {

constexpr int64_t oldest_opset = 7;  // before it, broadcasting had other rules
constexpr int64_t newest_opset = 29;

ModelProto read_model(Bytes bytes) {
  ModelProto model = parse_model(bytes);
  if (!model.graph) fail(Code::no_graph, "it holds no ONNX graph");
  if (model.graph->outputs.empty()) fail(Code::empty_graph, "its graph has no outputs");
  const auto is_standard = [](const NodeProto& node) { return is_default_domain(node.domain); };
  if (model.opset < oldest_opset && std::ranges::any_of(model.graph->nodes, is_standard)) {
    if (model.opset <= 0) fail(Code::unloadable_model, "it names no opset, so it may be cut short");
    throw Error(Code::unsupported_operator,
                fmt::format("its opset is {}, and the oldest supported is {}", model.opset, oldest_opset),
                "export it again, or upgrade it with onnx.version_converter");
  }
  return model;
}

// Old exporters list the initializers among the inputs too. They are constants all the same.
void add_inputs(Scope& scope, const GraphProto& proto, std::span<const InputShape> shapes) {
  std::vector<DeclaredInput> declared;
  std::vector<DType> dtypes;
  std::vector<Bytes> tensors;
  for (const ValueInfoProto& input : proto.inputs) {
    if (scope.is_initializer(input.name)) continue;
    const Bytes name = tensors.emplace_back(input.name);
    declared.push_back(
        {std::string(name.substr(name.starts_with(fed_prefix) ? fed_prefix.size() : 0)), input.dims});
    try {
      dtypes.push_back(dtype_from(input.type));
    } catch (Error& error) {
      error.locate(fmt::format("input \"{}\"", input.name));
      throw;
    }
  }
  const std::vector<Dims> sizes =
      resolve_inputs(declared, shapes, [&](Bytes name) { return scope.mentions(name); });
  Graph& graph = *scope.context().graph;
  for (size_t i = 0; i < declared.size(); ++i) {
    Value* const input =
        add_input(graph, declared[i].name, Type::of(dtypes[i], sizes[i]), static_cast<int64_t>(i));
    located(*input->producer, [&] { scope.bind(tensors[i], input); });
  }
}

Imported import_graph(const ModelProto& model, TensorSource& tensors, std::span<const InputShape> shapes,
                      const CustomOperators* custom) {
  Graph graph;
  Context context{model, tensors, &graph, custom};
  const std::optional<FedGraph> fed = with_noise_fed(*model.graph, shapes);
  const GraphProto& proto = fed ? fed->proto : *model.graph;
  Scope scope(context, proto);
  add_inputs(scope, proto, shapes);
  scope.drop_spent_constants();
  const Values outputs = scope.run();
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    const Bytes name = proto.outputs[slot].name;
    if (context.containers.contains(outputs[slot])) {
      throw Error(Code::unsupported_operator,
                  fmt::format("the output \"{}\" is a sequence or an optional, not a tensor", name),
                  "export the model with an output for each tensor");
    }
    graph.output_names.push_back(scope.output_name(name));
  }
  add_node(graph, "NetOutput", "Node_Output", outputs, {});
  if (model.opset > newest_opset) {
    context.warnings.push_back(
        fmt::format("the model's opset {} is read as {}, the newest that omforge knows; check the result "
                    "with --verify_expected",
                    model.opset, newest_opset));
  }
  Imported imported{std::move(graph), tensors.files(), std::move(context.warnings)};
  if (fed) imported.departures.push_back({"cannot take random numbers as an input"});
  return imported;
}

}  // namespace
}  // namespace onnx

Source open_onnx(const std::filesystem::path& path, std::span<const std::string> outputs,
                 const std::shared_ptr<const CustomOperators>& custom) {
  const auto tensors = std::make_shared<onnx::TensorSource>(path);
  const auto model = std::make_shared<onnx::ModelProto>();
  loading(path, tensors->model_bytes(), Framework::onnx,
          [&](auto bytes) { *model = onnx::read_model(bytes); });
  if (!outputs.empty()) onnx::replace_outputs(*model->graph, outputs);
  return [=](std::span<const InputShape> shapes) {
    return onnx::import_graph(*model, *tensors, shapes, custom.get());
  };
}

}  // namespace omforge
