#include "import/onnx/outputs.h"

#include "support/error.h"
#include "support/number.h"
#include "support/text.h"

namespace omforge::onnx {
namespace {

Bytes tensor_for(const GraphProto& graph, const std::vector<std::string>& names, std::string_view item) {
  std::vector<std::string_view> tensors;
  for (const NodeProto& node : graph.nodes)
    tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
  if (const auto tensor = std::ranges::find(tensors, item); tensor != tensors.end()) return *tensor;

  const size_t colon = item.rfind(':');
  const std::string_view name = item.substr(0, colon);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    const bool by_node = colon != std::string_view::npos;
    const std::string_view near =
        by_node ? nearest(name, {names.begin(), names.end()}) : nearest(item, tensors);
    throw Error(Code::unknown_name, fmt::format("--out_nodes names \"{}\", which is not in the model", item),
                near.empty()
                    ? "give tensors' names, or node:index, as a viewer such as Netron shows them"
                    : fmt::format("did you mean \"{}{}\"?", near, by_node ? item.substr(colon) : ""));
  }
  const std::vector<Bytes>& outputs = graph.nodes[found - names.begin()].outputs;
  const auto index = number_in<size_t>(colon == std::string_view::npos ? "" : item.substr(colon + 1));
  if (!index || *index >= outputs.size() || outputs[*index].empty()) {
    throw Error(
        Code::bad_parameter,
        fmt::format("in --out_nodes, \"{}\" is none of the {} output(s) of that node", item, outputs.size()),
        fmt::format("write the output's number after the name, as in \"{}:0\"", name));
  }
  return outputs[*index];
}

}  // namespace

void replace_outputs(GraphProto& graph, std::span<const std::string> items) {
  const std::vector<std::string> names = node_names(graph, "");
  graph.outputs.clear();
  for (const std::string& item : items) graph.outputs.push_back({.name = tensor_for(graph, names, item)});
}

}  // namespace omforge::onnx
