#include "import/onnx/noise.h"

#include "import/onnx/attributes.h"

namespace omforge::onnx {

bool draws_numbers(const NodeProto& node) {
  const bool is_source =
      node.op_type.starts_with("RandomNormal") || node.op_type.starts_with("RandomUniform");
  return is_source && is_default_domain(node.domain) && node.outputs.size() == 1;
}

std::optional<GraphProto> with_noise_fed(const GraphProto& graph, std::span<const InputShape> shapes) {
  constexpr int64_t float32 = 1;
  std::optional<GraphProto> fed;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const NodeProto& node = graph.nodes[index];
    if (!draws_numbers(node) || std::ranges::count(shapes, node.outputs[0], &InputShape::name) == 0) continue;
    if (!fed) fed = graph;
    fed->inputs.push_back({node.outputs[0], Attributes(node).integer("dtype", float32)});
    fed->nodes[index].outputs.clear();  // it stays, unneeded, since other nodes may be named by their places
  }
  return fed;
}

}  // namespace omforge::onnx
