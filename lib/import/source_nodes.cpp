#include "import/source_nodes.h"

#include "import/fields.h"
#include "import/onnx/wire.h"
#include "import/tensorflow/wire.h"
#include "import/text_message.h"
#include "support/mapped_file.h"

namespace omforge {
namespace {

using Nodes = std::vector<ListedNode>;

Nodes onnx_nodes(Bytes bytes) {
  const onnx::ModelProto model = onnx::parse_model(bytes);
  Nodes nodes;
  if (!model.graph) return nodes;
  for (std::string& name : onnx::node_names(*model.graph, ""))
    nodes.push_back({std::move(name), std::string(model.graph->nodes[nodes.size()].op_type)});
  return nodes;
}

// TensorFlow's nodes and the vendor's both start with a name and a type.
Nodes named_and_typed(Bytes graph, uint32_t node_field) {
  Nodes nodes;
  for (Fields in(graph); in.next();) {
    if (in.number() != node_field) continue;
    const Bytes node = in.bytes();
    nodes.push_back(
        {std::string(find_field(node, 1).value_or("")), std::string(find_field(node, 2).value_or(""))});
  }
  return nodes;
}

Nodes air_nodes(Bytes bytes) {
  for (Fields in(bytes); in.next();) {
    if (in.number() == 7) return named_and_typed(in.bytes(), 6);
  }
  return {};
}

Nodes text_nodes(Bytes text) {
  Nodes nodes;
  TextField::parse_each(text, [&](const TextField& field) {
    if (field.name == "node" || field.name == "layer" || field.name == "layers")
      nodes.push_back({field["name"].value, field[field.name == "node" ? "op" : "type"].value});
  });
  return nodes;
}

Nodes tensorflow_nodes(Bytes bytes) {
  return tensorflow::is_text(bytes) ? text_nodes(bytes) : named_and_typed(bytes, 1);
}

}  // namespace

std::vector<ListedNode> source_nodes(const ModelFiles& files) {
  const auto file = MappedFile::open(files.model);
  switch (files.framework) {
    case Framework::onnx: return onnx_nodes(file->bytes());
    case Framework::air: return air_nodes(file->bytes());
    case Framework::tensorflow: return tensorflow_nodes(file->bytes());
    case Framework::caffe: break;
  }
  return text_nodes(file->bytes());
}

}  // namespace omforge
