#include "passes/ports.h"

#include <utility>

#include "exec/builder.h"
#include "om/notes.h"
#include "passes/convert.h"
#include "support/text.h"

namespace omforge {
namespace {

auto input_named(Graph& graph, const std::string& name) {
  return std::ranges::find_if(graph, [&](const Node& node) { return node.is("Data") && node.name == name; });
}

void make_half(Graph& graph, const std::string& name, Strings& warnings) {
  const auto input = input_named(graph, name);
  if (input == graph.end()) {
    const bool inner = std::ranges::find(graph, name, &Node::name) != graph.end();
    throw Error(inner ? Code::not_an_input : Code::unknown_name,
                fmt::format("--input_fp16_nodes names \"{}\", which is not an input", name),
                "choose among " +
                    join(graph.inputs(), ", ", [](const Value* value) { return value->producer->name; }));
  }
  if (input->notes.contains(om::notes::aipp_mode)) {
    throw Error(Code::half_input_with_aipp,
                fmt::format("--input_fp16_nodes names \"{}\", which AIPP reads", name),
                "leave it out: AIPP takes uint8");
  }
  Value* const value = input->output();
  const std::vector<Use> uses = value->uses;
  const DType dtype = std::exchange(value->type.dtype, DType::f16);
  if (is_integer(dtype) && size_of(dtype) > 1) {
    warnings.push_back(
        fmt::format("--input_fp16_nodes names \"{}\", which is {}; float16 rounds whole numbers above 2048",
                    name, name_of(dtype)));
  }
  Value* const as_before = Builder(graph, name, &*std::next(input)).cast(value, dtype);
  for (const Use& use : uses) use.node->set_input(use.slot, as_before);
}

void cast_output(Graph& graph, size_t slot, DType dtype) {
  Node& sink = *std::prev(graph.end());
  sink.set_input(
      slot, Builder(graph, graph.output_names[slot].node + "_cast", &sink).cast(sink.input(slot), dtype));
}

void need_fit(const Value& port, const Layout& layout, std::string_view name) {
  if (port.type.fixed() && Storage::suits(layout, port.type.sizes())) return;
  throw Error(
      Code::bad_value,
      fmt::format("\"{}\" is {}, which has no form in {}", name, port.type.str(), name_of(layout.format)),
      "ask for that layout only where a tensor has four fixed sizes");
}

// Each use gets the input as it read it before, unless all it does is to make that layout.
void lay_out_input(Graph& graph, Value& input, const Layout& layout) {
  need_fit(input, layout, input.producer->name);
  input.type.layout = layout;
  Converter converter(graph);
  std::vector<Node*> readers;
  for (Node& node : graph) {
    if (std::ranges::count(node.inputs(), &input) > 0) readers.push_back(&node);
  }
  for (Node* node : readers) {
    if (node->is("TransData") && node->output()->type.layout == layout) {
      replace_uses(node->output(), &input);
      graph.erase(*node);
      continue;
    }
    for (size_t slot = 0; slot < node->inputs().size(); ++slot) {
      if (node->input(slot) == &input) converter.to_layout(*node, slot, {});
    }
  }
}

// A result that has just left this layout need not, unless its padding may be other than zero.
void lay_out_output(Graph& graph, size_t slot, const Layout& layout) {
  Node& sink = *std::prev(graph.end());
  Value& output = *sink.input(slot);
  need_fit(output, layout, graph.output_names[slot].node);
  Node& last = *output.producer;
  Value* const before = last.is("TransData") && output.uses.size() == 1 ? last.input(0) : nullptr;
  if (before != nullptr && before->type.layout == layout &&
      before->type.byte_size() == output.type.byte_size() && before->uses.size() == 1 &&
      kind_of(*before->producer) != Kind::boundary) {
    sink.set_input(slot, before);
    graph.erase(last);
  } else {
    Converter(graph).to_layout(sink, slot, layout);
  }
}

}  // namespace

void lay_out_ports(Graph& graph, const PortTypes& types) {
  for (const auto& [name, layout] : types.input_layouts) {
    if (!layout.plain()) lay_out_input(graph, *input_named(graph, name)->output(), layout);
  }
  for (size_t slot = 0; slot < std::min(types.output_layouts.size(), graph.outputs().size()); ++slot) {
    Layout layout = types.output_layouts[slot];
    if (size_of(graph.outputs()[slot]->type.dtype) == 1) layout.c0 = 32;
    if (!layout.plain()) lay_out_output(graph, slot, layout);
  }
}

void retype_ports(Graph& graph, const PortTypes& types, Strings& warnings) {
  for (const std::string& name : types.half_inputs) make_half(graph, name, warnings);
  const std::vector<Graph::OutputName>& names = graph.output_names;
  std::vector<std::optional<DType>> dtypes(names.size(), types.all_outputs);
  for (const size_t slot : types.half_outputs) {
    if (slot < dtypes.size() && !dtypes[slot]) dtypes[slot] = DType::f16;
  }
  for (const PortTypes::Output& output : types.outputs) {
    const auto is_it = [&](const Graph::OutputName& name) {
      return name.node == output.node && name.index == output.index;
    };
    const auto found = std::ranges::find_if(names, is_it);
    if (found == names.end()) {
      const auto shown = [](const Graph::OutputName& name) {
        return fmt::format("{}:{}", name.node, name.index);
      };
      throw Error(
          Code::bad_value,
          fmt::format("--output_type names \"{}:{}\", which is not an output", output.node, output.index),
          "choose among " + join(names, ", ", shown) + ", or add it to --out_nodes");
    }
    dtypes[found - names.begin()] = output.dtype;
  }
  for (size_t slot = 0; slot < dtypes.size(); ++slot) {
    if (dtypes[slot]) cast_output(graph, slot, *dtypes[slot]);
  }
}

}  // namespace omforge
