#include "import/onnx/noise.h"

#include "import/onnx/attributes.h"

namespace omforge::onnx {

bool draws_numbers(const NodeProto& node) {
  const bool is_source =
      node.op_type.starts_with("RandomNormal") || node.op_type.starts_with("RandomUniform");
  return is_source && is_default_domain(node.domain) && node.outputs.size() == 1;
}

std::optional<FedGraph> with_noise_fed(const GraphProto& graph, std::span<const InputShape> shapes) {
  constexpr int64_t float32 = 1;
  std::optional<FedGraph> fed;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const NodeProto& node = graph.nodes[index];
    if (!draws_numbers(node) || std::ranges::count(shapes, node.outputs[0], &InputShape::name) == 0) continue;
    if (!fed) fed.emplace(graph);
    const Bytes input = fed->names.emplace_back(std::string(fed_prefix).append(node.outputs[0]));
    const Attributes attributes(node);
    fed->proto.inputs.push_back({input, attributes.integer("dtype", float32)});
    NodeProto& stand_in = fed->proto.nodes[index];
    stand_in.op_type = node.inputs.empty() || attributes.has("dtype") ? "Identity" : "CastLike";
    stand_in.inputs = {input};
    if (stand_in.op_type == "CastLike") stand_in.inputs.push_back(node.inputs[0]);
  }
  return fed;
}

}  // namespace omforge::onnx
