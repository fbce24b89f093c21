// An operator takes padded inputs only if it has a row in the folder `bound`, is elementwise, or says that it
// keeps the places of each varying axis apart.
#include "passes/bound.h"

#include "exec/trace.h"
#include "passes/bound/padding.h"

namespace omforge {
namespace bound {
namespace {

// The shape rule says what each new symbol stands for, unless only a search can tell.
void define_symbols(Padding& p) {
  if (p.node.is("NonZero") || p.node.is("NonMaxSuppressionV6")) return;
  const Types rule = def_of(p.node).infer(p.node);
  for (const Value& output : p.node.outputs) {
    for (int64_t axis = 0; axis < output.type.rank(); ++axis) {
      const Dim& dim = output.type.dims[axis];
      const Dim& meaning = rule[output.index].dims[axis];
      if (!dim.known() && dim != meaning) p.define(dim, p.size(meaning));
    }
  }
}

Values elementwise(Padding& p) {
  Values inputs;
  for (size_t slot = 0; slot < p.node.inputs().size(); ++slot)
    inputs.push_back(p.stretched(slot, p.dims_out()));
  return p.same(inputs);
}

// The spare places are computed like the others. A sampler's must first be made places in the image.
Values apart(Padding& p) {
  const Node& node = p.node;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    for (int64_t axis = 0; node.input(slot) != nullptr && axis < node.input_type(slot).rank(); ++axis)
      need(p.dims_in(slot)[axis].known() || def_of(node).keeps_apart(node, slot, axis),
           "it needs fixed sizes");
  }
  Values inputs = p.inputs();
  if (kind_of(node) == Kind::sample) inputs[1] = p.masked(1, 0);
  return p.same(inputs);
}

auto form_of(const Node& node) -> Values (*)(Padding&) {
  for (const auto family : {move_forms, sum_forms}) {
    for (const Form& form : family()) {
      if (node.is(form.op)) return form.build;
    }
  }
  if (def_of(node).keeps_apart != nullptr) return apart;
  need(kind_of(node) == Kind::elementwise, "it needs fixed sizes");
  return elementwise;
}

// A size that is data names the tensor which holds it, and a pass may since have replaced that tensor.
void trace_again(Node& node) {
  const auto names_data = [](const Value& output) {
    return output.contents && std::ranges::any_of(*output.contents, &Dim::is_opaque);
  };
  if (std::ranges::none_of(node.outputs, names_data)) return;
  for (Value& output : node.outputs) output.contents.reset();
  trace_sizes(node);
}

Graph padded_copy(Graph& graph);

bool all_fixed(const auto& values) {
  return std::ranges::all_of(values, [](const Value* value) { return value->type.fixed(); });
}

// A branch or loop whose sizes vary only inside, such as one that sums each bag of embeddings.
bool varies_inside(Node& node) {
  const auto has_fixed_ends = [](const Graph& part) {
    return all_fixed(part.inputs()) && all_fixed(part.outputs());
  };
  return !node.subgraphs.empty() && std::ranges::all_of(node.subgraphs, has_fixed_ends) &&
         all_fixed(node.inputs()) && all_fixed(outputs_of(node));
}

void add_stand_ins(Padded& padded, Node& node) {
  trace_again(node);
  Padding p(padded, node);
  Values results;
  if (is_fixed(node)) {
    results = outputs_of(padded.graph.add_copy(node, p.inputs()));
  } else if (varies_inside(node)) {
    Node& copy = padded.graph.add_copy(node, p.inputs());
    for (size_t i = 0; i < node.subgraphs.size(); ++i) copy.subgraphs[i] = padded_copy(node.subgraphs[i]);
    results = outputs_of(copy);
  } else {
    const auto build = form_of(node);
    define_symbols(p);
    results = build(p);
  }
  for (const Value& output : node.outputs) {
    const Ints room = room_for(output.type);
    Term result = p.term(results[output.index]);
    for (int64_t axis = 0; axis < std::ssize(room); ++axis) result = p.resized(result, axis, room[axis]);
    padded.values[output.id] = result;
  }
}

// The new values are numbered after the old, so that no size that is data takes the name of another.
Graph padded_copy(Graph& graph) {
  Padded padded{.graph = graph.adopt({})};
  for (Node& node : graph) located(node, [&] { add_stand_ins(padded, node); });
  padded.graph.output_names = graph.output_names;
  return std::move(padded.graph);
}

}  // namespace
}  // namespace bound

Graph with_fixed_shapes(Graph& graph) {
  using bound::need;
  for (const Value* input : graph.inputs())
    located(*input->producer, [&] { need(input->type.fixed(), "this input has no fixed size"); });
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const auto& [node, index, tensor] = graph.output_names[i];
    need(graph.outputs()[i]->type.fixed(),
         fmt::format("the size of the output \"{}\" depends on the data", tensor.empty() ? node : tensor));
  }
  return bound::padded_copy(graph);
}

}  // namespace omforge
