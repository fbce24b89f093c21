#include "import/onnx/noise.h"

#include "import/onnx/node.h"
#include "support/text.h"

namespace omforge::onnx {
namespace {

// The inputs are the fed numbers and, for a Like form, the tensor that they stand in for.
Values pass_on(SourceNode& n) {
  if (n.optional_input(1) == nullptr) return {n.input()};
  const auto agree = [](const Dim& a, const Dim& b) { return may_equal(a, b); };
  if (!std::ranges::equal(n.shape(0), n.shape(1), agree)) {
    throw Error(Code::bad_value,
                fmt::format("it is fed {}, but draws {}", to_string(n.shape(0)), to_string(n.shape(1))),
                "give it those sizes in --input_shape");
  }
  return {n.has("dtype") ? n.input() : n.cast(n.input(), n.dtype(1))};
}

}  // namespace

const Importer fed_noise{"", pass_on};

std::string shape_to_feed(const NodeProto& node) {
  const Ints sizes = Attributes(node).integers("shape");
  return fmt::format("{}:{}", node.outputs[0], sizes.empty() ? "SIZES" : join(sizes, ","));
}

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
    ValueInfoProto declared{input, attributes.integer("dtype", float32)};
    if (attributes.has("shape")) declared.dims = Sizes(attributes.integers("shape"));
    fed->proto.inputs.push_back(std::move(declared));
    NodeProto& stand_in = fed->proto.nodes[index];
    stand_in.domain = fed_prefix;
    stand_in.inputs = {input};
    if (!node.inputs.empty()) stand_in.inputs.push_back(node.inputs[0]);
  }
  return fed;
}

}  // namespace omforge::onnx
