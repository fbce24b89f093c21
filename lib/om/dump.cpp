#include "om/dump.h"

#include <google/protobuf/stubs/strutil.h>
#include <google/protobuf/text_format.h>

#include "ge.pb.h"
#include "om/message_json.h"
#include "om/writer.h"
#include "support/text.h"

namespace omforge::om {
namespace {

std::string in_quotes(std::string_view text) {
  return fmt::format("\"{}\"", google::protobuf::CEscape(std::string(text)));
}

std::string attribute_value(const AttrValue& any) {
  const auto spell = []<class T>(const T& value) {
    if constexpr (std::is_same_v<T, float>)
      return fmt::format("type: FLOAT f: {}", value);
    else if constexpr (std::is_same_v<T, DType>)
      return "type: STRING s: " + in_quotes(info(value).vendor_name);
    else if constexpr (std::is_same_v<T, std::string>)
      return "type: STRING s: " + in_quotes(value);
    else if constexpr (std::is_same_v<T, Ints>)
      return fmt::format("type: INTS ints: [{}]", join(value, ", "));
    else if constexpr (std::is_same_v<T, Floats>)
      return fmt::format("type: FLOATS floats: [{}]", join(value, ", "));
    else if constexpr (std::is_same_v<T, Strings>)
      return fmt::format("type: STRINGS strings: [{}]", join(value, ", ", in_quotes));
    else
      return fmt::format("type: INT i: {}", int64_t{value});
  };
  return std::visit(spell, any);
}

class OnnxText {
 public:
  OnnxText(const Graph& root, DumpDetail detail) : detail_(detail), tensors_(root.value_count()) {}

  void put_graph(const Graph& graph, const std::string& name) {
    line("name: {}", in_quotes(name));
    const Strings names = unique_names(graph);
    auto next_name = names.begin();
    for (const Node& node : graph) {
      const std::string& node_name = *next_name++;
      for (const Value& output : node.outputs) {
        tensors_[output.id] = fmt::format("{}:{}", node_name, output.index);
        if (detail_ != DumpDetail::edges) put_type(output);
      }
      line("node {{");
      put_node(node, node_name);
      line("}}");
    }
  }

  std::string text;

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> pattern, Args&&... args) {
    text += fmt::vformat(pattern, fmt::make_format_args(args...)) + "\n";
  }

  void put_type(const Value& value) {
    const auto size = [](const Dim& dim) {
      return dim.known() ? fmt::format("dim {{ dim_value: {} }}", dim.value())
                         : fmt::format("dim {{ dim_param: {} }}", in_quotes(dim.str()));
    };
    line("value_info {{ name: {} type {{ tensor_type {{ elem_type: {} shape {{ {} }} }} }} }}",
         in_quotes(tensors_[value.id]), info(value.type.dtype).onnx, join(value.type.dims, " ", size));
  }

  void put_attribute(std::string_view name, const std::string& value) {
    line("  attribute {{ name: {} {} }}", in_quotes(name), value);
  }

  void put_node(const Node& node, const std::string& name) {
    line("  name: {} op_type: {}", in_quotes(name), in_quotes(fmt::format("ge:{}", node.op->name)));
    for (const Value* input : node.inputs())
      line("  input: {}", in_quotes(input != nullptr ? tensors_[input->id] : ""));
    for (const Value& output : node.outputs) line("  output: {}", in_quotes(tensors_[output.id]));
    for (size_t i = 0; i < node.subgraphs.size(); ++i) {
      line("  attribute {{ name: \"subgraph_{}\" type: GRAPH g {{", i);
      put_graph(node.subgraphs[i], fmt::format("{}_{}", name, i));
      line("  }} }}");
    }
    if (detail_ == DumpDetail::edges) return;
    for (const Attr& attr : node.named_attrs()) put_attribute(attr.name, attribute_value(attr.value));
    for (const Value& output : node.outputs)
      put_attribute(fmt::format("output_desc_{}", output.index), attribute_value(output.type.str()));
    if (!node.weight || detail_ != DumpDetail::weights) return;
    const Type& type = node.output()->type;
    put_attribute("value", fmt::format("type: TENSOR t {{ dims: [{}] data_type: {} raw_data: {} }}",
                                       join(type.stored_sizes(), ", "), info(type.dtype).onnx,
                                       in_quotes(stored_bytes(*node.weight))));
  }

  DumpDetail detail_;
  Strings tensors_;  // by value
};

}  // namespace

std::string onnx_dump(const Graph& graph, const std::string& name, DumpDetail detail) {
  OnnxText printer(graph, detail);
  printer.put_graph(graph, name);
  return fmt::format("ir_version: 7\nproducer_name: \"omforge\"\ngraph {{\n{}}}\n", printer.text);
}

std::string engine_dump(const Graph& graph, GraphOptions options, DumpDetail detail) {
  options.omit_data = detail != DumpDetail::weights;
  pb::ModelDef model;
  parse_binary(model_def(options.name, encode_graph(graph, options).graphs), model);
  for (pb::GraphDef& part : *model.mutable_graph()) {
    for (pb::OpDef& op : *part.mutable_op()) {
      if (detail != DumpDetail::edges) break;
      op.clear_attr();
      op.clear_input_desc();
      op.clear_output_desc();
    }
  }
  std::string text;
  google::protobuf::TextFormat::PrintToString(model, &text);
  return text;
}

}  // namespace omforge::om
