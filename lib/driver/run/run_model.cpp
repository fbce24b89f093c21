#include "driver/run/run_model.h"

#include "exec/evaluate.h"
#include "exec/run.h"
#include "import/onnx/deferred.h"

namespace omforge {
namespace {

std::vector<Tensor> tensors_of(const std::vector<Weight>& weights) {
  std::vector<Tensor> tensors;
  for (const Weight& weight : weights)
    weight.write({0, weight.size()}, tensors.emplace_back(weight.dtype(), weight.dims()).data.get());
  return tensors;
}

std::vector<Weight> weights_of(const std::vector<Tensor>& tensors) {
  return {tensors.begin(), tensors.end()};
}

std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs,
                             const Evaluation& evaluation) {
  return tensors_of(evaluation(graph, weights_of(as_inputs(graph, inputs))));
}

}  // namespace

std::vector<Tensor> run_model(const om::LoadedModel& model, std::span<const Tensor> inputs,
                              const Observer& observe) {
  if (!model.varies) return run(model.graph, model.plan, model.weights, inputs, observe);
  const auto call = [&](const Node& node, const std::vector<Weight>& arguments) {
    const auto part = std::ranges::find(model.parts, node.attr<std::string>("f"), &om::LoadedModel::name);
    require(part != model.parts.end(), "the file lacks this part");
    return weights_of(run_model(*part, tensors_of(arguments), observe));
  };
  return evaluate(model.graph, inputs, {import_deferred, call, observe});
}

std::vector<Tensor> run_unplanned(const Graph& graph, std::span<const Tensor> inputs,
                                  const Observer& observe) {
  return evaluate(graph, inputs, {.import = import_deferred, .observe = observe});
}

}  // namespace omforge
