#include "passes/gears.h"

#include "exec/builder.h"
#include "om/descriptors.h"
#include "om/notes.h"
#include "support/text.h"

namespace omforge {
namespace {

// Applications and the runtime look for these names.
constexpr std::string_view choice_name = "ascend_mbatch_shape_data";
constexpr std::string_view case_name = "ascend_mbatch_shape_case";

Node& add_input(Graph& graph, std::string name, int64_t index, const Type& type) {
  Node& node = add_node(graph, "Data", std::move(name), {}, {{"index", index}});
  graph.set_outputs(node, {type});
  return node;
}

// Each input has room for its largest gear. As with atc, the choice of gear follows the model's own inputs,
// so the settings of dynamic AIPP move one place on.
Values add_inputs(Graph& root, const std::vector<Graph>& branches, std::span<const InputShape> shapes) {
  std::vector<const Value*> largest = branches.front().inputs();
  for (const Graph& branch : branches) {
    const auto larger = [](const Value* a, const Value* b) {
      return b->type.byte_size() > a->type.byte_size() ? b : a;
    };
    std::ranges::transform(largest, branch.inputs(), largest.begin(), larger);
  }
  Values inputs;
  for (const Value* input : largest) {
    const int64_t index = std::ssize(inputs) + (om::holds_aipp_settings(*input->producer) ? 1 : 0);
    Node& node = add_input(root, input->producer->name, index, input->type);
    node.notes = input->producer->notes;
    const auto shape = std::ranges::find(shapes, node.name, &InputShape::name);
    if (shape != shapes.end() && std::ranges::count(shape->sizes, -1) > 0) {
      node.notes[om::notes::free_dims] = shape->sizes;
      node.notes["mbatch-switch-name"] = std::string(case_name);
    }
    inputs.push_back(node.output());
  }
  return inputs;
}

Value* add_gear_finder(Graph& root, int64_t input_count, const om::Gears& gears) {
  Ints table;
  for (const Ints& gear : gears.values) table.insert(table.end(), gear.begin(), gear.end());
  Node& choice = add_input(root, std::string(choice_name), input_count,
                           Type::of(DType::i32, {std::ssize(gears.values.front())}));
  choice.notes[om::notes::gear_choice] = true;
  Value* const list =
      Builder(root, "ascend_mbatch_shape_const").constant(Weight::list(table).cast(DType::i32));
  return Builder(root, "ascend_mbatch_shape_mapindex").add("MapIndex", {choice.output(), list});
}

}  // namespace

std::vector<InputShape> shapes_of_gear(std::vector<InputShape> shapes, om::GearKind kind, const Ints& gear) {
  size_t next = 0;
  for (InputShape& shape : shapes) {
    if (kind != om::GearKind::dims) next = 0;  // all inputs get the same batch or picture size
    for (int64_t& size : shape.sizes) {
      if (size == -1) size = gear.at(next++);
    }
  }
  return shapes;
}

Graph join_gears(std::vector<Graph> branches, std::span<const InputShape> shapes, om::Gears& gears) {
  Graph root;
  root.output_names = branches.front().output_names;
  Values inputs = add_inputs(root, branches, shapes);
  const auto is_own = [](const Value* input) { return !om::holds_aipp_settings(*input->producer); };
  inputs.insert(inputs.begin(), add_gear_finder(root, std::ranges::count_if(inputs, is_own), gears));
  for (const InputShape& shape : shapes) gears.input_order.push_back(shape.name);

  Node& choice = add_node(root, "Case", std::string(case_name), inputs, {});
  choice.notes = {{om::notes::gear_count, std::ssize(branches)},
                  {om::notes::gear_kind, static_cast<int64_t>(gears.kind)},
                  {om::notes::gear_input_order, gears.input_order},
                  {"mbatch-inserted-node", true}};
  for (size_t gear = 0; gear < branches.size(); ++gear) {
    choice.notes[fmt::format(om::notes::gear_values, gear)] = gears.values[gear];
    const std::string suffix = fmt::format("_ascend_mbatch_batch_{}", gear);
    for_each_node(branches[gear], [&](Node& node) { node.name += suffix; });
    int64_t index = 0;
    for (const Value* output : branches[gear].outputs()) {
      Ints numbers = output->type.stored_sizes();
      numbers.insert(numbers.begin(), {static_cast<int64_t>(gear), index++});
      gears.output_shapes.push_back(join(numbers, ","));
    }
    choice.subgraphs.push_back(root.adopt(std::move(branches[gear])));
  }
  root.set_outputs(choice, located(choice, [&] { return infer_types(choice); }));

  add_node(root, "NetOutput", "Node_Output", outputs_of(choice), {}).notes[om::notes::gear_output_dims] =
      gears.output_shapes;
  return root;
}

}  // namespace omforge
