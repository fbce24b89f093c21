#include "import/onnx/wire.h"

#include <unordered_set>

#include "import/fields.h"

namespace omforge::onnx {
namespace {

// A message that comes again adds to its earlier parts.
GraphProto parse_graph(Bytes message, int depth, GraphProto graph = {});

// Appends the names that a graph reads and does not define.
void find_captures(const GraphProto& graph, std::vector<Bytes>& captures) {
  std::unordered_set<Bytes> known{""};
  for (const ValueInfoProto& input : graph.inputs) known.insert(input.name);
  for (const TensorProto& tensor : graph.initializers) known.insert(tensor.name);
  for (const NodeProto& node : graph.nodes) known.insert(node.outputs.begin(), node.outputs.end());
  const auto read = [&](Bytes name) {
    if (known.insert(name).second) captures.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) {
    std::ranges::for_each(node.inputs, read);
    std::ranges::for_each(node.captures, read);
  }
  for (const ValueInfoProto& output : graph.outputs) read(output.name);
}

AttributeProto parse_attribute(Bytes message, int depth) {
  AttributeProto attribute;
  for (Fields in(message); in.next();) {
    switch (in.number()) {
      case 1: attribute.name = in.bytes(); break;
      case 2: attribute.f = in.real(); break;
      case 3: attribute.i = in.integer(); break;
      case 4: attribute.s = in.bytes(); break;
      case 5: attribute.t = in.bytes(); break;
      case 6: attribute.g = std::make_shared<GraphProto>(parse_graph(in.bytes(), depth + 1)); break;
      case 7:
        for (Bytes rest = in.fixed(); rest.size() >= 4; rest.remove_prefix(4))
          attribute.floats.push_back(load<float>(rest.data()));
        break;
      case 8: in.append(attribute.ints); break;
      case 9: attribute.strings.push_back(in.bytes()); break;
      case 20: attribute.is_integer = in.integer() == 2; break;
      case 21: attribute.reference = in.bytes(); break;
      case 22: attribute.sparse_tensor = in.bytes(); break;
      default: break;
    }
  }
  return attribute;
}

NodeProto parse_node(Bytes message, int depth) {
  NodeProto node;
  for (Fields in(message); in.next();) {
    switch (in.number()) {
      case 1: node.inputs.push_back(in.bytes()); break;
      case 2: node.outputs.push_back(in.bytes()); break;
      case 3: node.name = in.bytes(); break;
      case 4: node.op_type = in.bytes(); break;
      case 5: node.attributes.push_back(parse_attribute(in.bytes(), depth)); break;
      case 7: node.domain = in.bytes(); break;
      case 8: node.overload = in.bytes(); break;
      default: break;
    }
  }
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.g) find_captures(*attribute.g, node.captures);
  }
  return node;
}

// Exporters mark a free size with a name, with a negative number, or with nothing.
Dim parse_dim(Bytes message) {
  int64_t size = -1;
  Bytes name = "?";
  for (Fields in(message); in.next();) {
    if (in.number() == 1) size = in.integer();
    if (in.number() == 2) name = in.bytes();
  }
  return size >= 0 ? size : Dim::symbol(std::string(name));
}

ValueInfoProto parse_value_info(Bytes message) {
  ValueInfoProto info{.name = find_field(message, 1).value_or("")};
  const Bytes tensor_type = find_field(find_field(message, 2).value_or(""), 1).value_or("");
  for (Fields in(tensor_type); in.next();) {
    if (in.number() == 1) info.type = in.integer();
    if (in.number() != 2) continue;
    info.dims.emplace();
    for (Fields shape(in.bytes()); shape.next();) {
      if (shape.number() == 1) info.dims->push_back(parse_dim(shape.bytes()));
    }
  }
  return info;
}

GraphProto parse_graph(Bytes message, int depth, GraphProto graph) {
  support(depth <= most_nesting, "its subgraphs are nested more than {} deep", most_nesting);
  size_t nodes = 0;
  for (Fields in(message); in.next() && in.number() == 1;) ++nodes;  // they come first
  if (graph.nodes.empty()) graph.nodes.reserve(nodes);
  for (Fields in(message); in.next();) {
    switch (in.number()) {
      case 1: graph.nodes.push_back(parse_node(in.bytes(), depth)); break;
      case 5: graph.initializers.push_back(TensorProto::parse(in.bytes())); break;
      case 11: graph.inputs.push_back(parse_value_info(in.bytes())); break;
      case 12: graph.outputs.push_back(parse_value_info(in.bytes())); break;
      case 15: graph.initializers.push_back(TensorProto::parse_sparse(in.bytes())); break;
      default: break;
    }
  }
  // Before version 4 of the format, a subgraph had to list its initializers among its inputs.
  if (depth == 0 || graph.inputs.empty()) return graph;
  std::unordered_set<Bytes> constants;
  for (const TensorProto& tensor : graph.initializers) constants.insert(tensor.name);
  std::erase_if(graph.inputs, [&](const ValueInfoProto& input) { return constants.contains(input.name); });
  return graph;
}

// Keeps the version if it is the default domain's.
void parse_opset(Bytes message, int64_t& opset) {
  if (!is_default_domain(find_field(message, 1).value_or(""))) return;
  for (Fields in(message); in.next();) {
    if (in.number() == 2) opset = in.integer();
  }
}

std::pair<FunctionProto::Key, FunctionProto> parse_function(Bytes message) {
  Bytes domain, name, overload;
  FunctionProto function;
  for (Fields in(message); in.next();) {
    switch (in.number()) {
      case 1: name = in.bytes(); break;
      case 4: function.body.inputs.push_back({in.bytes()}); break;
      case 5: function.body.outputs.push_back({in.bytes()}); break;
      case 7: function.body.nodes.push_back(parse_node(in.bytes(), 0)); break;
      case 9: parse_opset(in.bytes(), function.opset); break;
      case 10: domain = in.bytes(); break;
      case 11: function.defaults.push_back(parse_attribute(in.bytes(), 0)); break;
      case 13: overload = in.bytes(); break;
      default: break;
    }
  }
  return {FunctionProto::Key{domain, name, overload}, std::move(function)};
}

}  // namespace

TensorProto TensorProto::parse(Bytes message) {
  TensorProto tensor{.message = message};
  bool is_external = false;
  for (Fields in(message); in.next();) {
    switch (in.number()) {
      case 1: in.append(tensor.dims); break;
      case 2: tensor.type = in.integer(); break;
      case 8: tensor.name = in.bytes(); break;
      case 9: tensor.raw_data = in.bytes(); break;
      case 13: {
        const Bytes entry = in.bytes();
        tensor.external[find_field(entry, 1).value_or("")] = find_field(entry, 2).value_or("");
        break;
      }
      case 14: is_external = in.integer() == 1; break;
      default: break;
    }
  }
  if (!is_external) tensor.external.clear();
  return tensor;
}

TensorProto TensorProto::parse_sparse(Bytes message) {
  TensorProto tensor = parse(find_field(message, 1).value_or(""));
  tensor.sparse = {.indices = find_field(message, 2).value_or("")};
  for (Fields in(message); in.next();) {
    if (in.number() == 3) in.append(tensor.sparse->dims);
  }
  return tensor;
}

Bytes TensorProto::listed_values(DType dtype, std::string& storage) const {
  std::vector<Bytes> runs;
  Ints numbers;  // 16-bit floats come as their bits
  for (Fields in(message); in.next();) {
    if (in.number() == 4 || in.number() == 10) runs.push_back(in.fixed());
    if (in.number() == 5 || in.number() == 7 || in.number() == 11) in.append(numbers);
  }
  if (runs.size() == 1) return runs[0];
  for (const Bytes run : runs) storage += run;
  for (const int64_t& number : numbers)
    storage.append(reinterpret_cast<const char*>(&number), size_of(dtype));
  return storage;
}

ModelProto parse_model(Bytes message) {
  ModelProto model;
  for (Fields in(message); in.next();) {
    if (in.number() == 1) in.integer();  // the version: other frameworks' files have something else here
    if (in.number() == 7)
      model.graph = parse_graph(in.bytes(), 0, std::move(model.graph).value_or(GraphProto{}));
    if (in.number() == 8) parse_opset(in.bytes(), model.opset);
    if (in.number() == 25) model.functions.insert(parse_function(in.bytes()));
  }
  return model;
}

std::vector<std::string> node_names(const GraphProto& graph, Bytes prefix) {
  std::vector<std::string> names;
  names.reserve(graph.nodes.size());
  int64_t unnamed = 0;
  for (const NodeProto& node : graph.nodes) {
    std::string& name = names.emplace_back(prefix);
    if (node.name.empty()) name += fmt::format("{}_{}", node.op_type, unnamed++);
    name += node.name;
  }
  return names;
}

bool is_default_domain(Bytes domain) { return domain.empty() || domain == "ai.onnx"; }

DType dtype_from(int64_t onnx_type) {
  if (const std::optional<DType> dtype = find_dtype(&DTypeInfo::onnx, onnx_type)) return *dtype;
  const char* what = onnx_type == 0   ? "inputs that are sequences, maps or optionals"
                     : onnx_type == 8 ? "strings"
                     : onnx_type < 16 ? "complex numbers"
                                      : "8-bit floats and numbers of fewer bits";
  throw Error(Code::unsupported_operator, fmt::format("{} (ONNX type {}) are not supported", what, onnx_type),
              "export the model with tensors of ordinary numbers");
}

}  // namespace omforge::onnx
