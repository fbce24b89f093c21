#include "ops/verify.h"

#include "ir/text.h"
#include "ops/op.h"
#include "support/error.h"

namespace omforge {
namespace {

void verify_edges(const Node& node, std::vector<int64_t>& unseen_uses) {
  for (const Value* input : node.inputs()) {
    require(input == nullptr || unseen_uses[input->id]-- > 0,
            "an input comes later, or does not list this use");
  }
  for (const Value& output : node.outputs) {
    unseen_uses[output.id] = std::ssize(output.uses);
    for (const Use& use : output.uses) require(use.node->input(use.slot) == &output, "a listed use is stale");
  }
}

// Such a weight has checked all that its node would be checked for.
bool has_type_of_weight(const Node& node) {
  if (!node.weight || node.outputs.size() != 1 || !node.inputs().empty()) return false;
  const Type& type = node.output()->type;
  const auto is_same = [](const Dim& dim, int64_t size) { return dim == size; };
  return node.weight->dtype() == type.dtype && node.weight->layout() == type.layout &&
         std::ranges::equal(type.dims, node.weight->dims(), is_same);
}

// Where sizes vary, the rule is applied again when they are known.
void verify_types(const Node& node) {
  if (has_type_of_weight(node) || !is_fixed(node)) return;
  const Types inferred = infer_types(node);
  require(inferred.size() == node.outputs.size(), "it has {} outputs, not {}", node.outputs.size(),
          inferred.size());
  for (const Value& output : node.outputs) {
    const Type& type = output.type;
    const Type& rule = inferred[output.index];
    if (type.dtype != rule.dtype || type.dims != rule.dims) {
      fail(Code::invalid_model, "it gives {}, but its inputs imply {}", type.str(), rule.str());
    }
    if (!type.layout.plain() && !Storage::suits(type.layout, type.sizes())) {
      fail(Code::invalid_model, "{} does not suit its layout", type.str());
    }
  }
  if (node.is("Const")) {
    require(node.weight && node.weight->dtype() == node.output()->type.dtype &&
                node.weight->byte_size() == node.output()->type.byte_size(),
            "the constant does not fit its type");
  }
}

// Convolutions, products, windows, quantisers and TransData read any layout. The rest need one throughout.
void verify_layouts(const Node& node) {
  const OpDef& def = def_of(node);
  const bool reads_any = def.kind == Kind::convolution || def.kind == Kind::product ||
                         def.kind == Kind::window || def.kind == Kind::recode;
  if (def.kind == Kind::group || node.is("ReFormat")) return;  // their shape rules see to it
  if (reads_any || def.kind == Kind::boundary || def.kind == Kind::control || node.is("TransData")) return;
  const Layout& layout = node.output()->type.layout;
  require(layout.plain() || (def.works_in != nullptr && def.works_in(node, layout)), "it cannot work in {}",
          name_of(layout.format));
  for (const Value* input : node.inputs()) {
    if (input == nullptr) continue;
    require(input->type.layout == (takes_layout(*input) ? layout : Layout{}), "its layouts differ");
  }
}

void verify_graph(const Graph& graph, std::vector<int64_t>& unseen_uses) {
  require(graph.size() > 0 && std::prev(graph.end())->is("NetOutput"),
          "the graph does not end in its outputs");
  for (const Node& node : graph) {
    located(node, [&] {
      require(node.subgraphs.empty() || kind_of(node) == Kind::control, "it cannot have subgraphs");
      for (const Graph& subgraph : node.subgraphs) verify_graph(subgraph, unseen_uses);
      verify_edges(node, unseen_uses);
      verify_types(node);
      verify_layouts(node);
    });
  }
}

}  // namespace

void verify(const Graph& graph) {
  std::vector<int64_t> unseen_uses(graph.value_count());
  verify_graph(graph, unseen_uses);
  require(std::ranges::count(unseen_uses, 0) == std::ssize(unseen_uses),
          "a value lists a use by a removed node");
}

Graph parse_graph(std::string_view text) {
  Graph graph = parse_statements(text, [](Graph& part, Statement statement) -> Node& {
    Node& node = add_node(part, statement.op, statement.name, statement.inputs, std::move(statement.attrs));
    if (statement.weight) node.weight = std::make_unique<Weight>(std::move(*statement.weight));
    if (kind_of(node) == Kind::group && statement.subgraphs.size() == 1)
      node.members = std::make_shared<Graph>(Graph().adopt(std::move(statement.subgraphs.front())));
    else
      node.subgraphs = std::move(statement.subgraphs);
    part.set_outputs(node, statement.types.empty() ? infer_types(node) : std::move(statement.types));
    return node;
  });
  verify(graph);
  for (const Value* output : graph.outputs()) {
    graph.output_names.push_back(
        {output->producer->name, static_cast<int64_t>(output->index), output->producer->name});
  }
  return graph;
}

}  // namespace omforge
