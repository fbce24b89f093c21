// Recurrent layers. Two things here are ours: CommonRNN, and the attribute gate_functions. That takes the
// place of the vendor's three lists of activations, as in 'HardSigmoid 0.2 0.5,Tanh 0 0'.
#include "core/recurrent.h"

#include <charconv>

#include "ops/lowering.h"
#include "ops/shapes.h"
#include "support/text.h"

namespace omforge {
namespace {

using Cell = Recurrence::Cell;

// In the order of GateFunction::Kind.
constexpr std::string_view function_names[] = {
    "Sigmoid",    "Tanh",        "Relu", "Affine",   "LeakyRelu", "ThresholdedRelu",
    "ScaledTanh", "HardSigmoid", "Elu",  "Softsign", "Softplus"};

GateFunction parse_function(std::string_view text) {
  const std::vector<std::string_view> words = split(text, ' ');
  require(words.size() == 3, "\"{}\" is not an activation with two numbers", text);
  const auto* found =
      std::ranges::find_if(function_names, [&](auto name) { return equal_ignoring_case(name, words[0]); });
  require(found != std::end(function_names), "there is no activation \"{}\"", words[0]);
  const auto number = [](std::string_view word) {
    float value = 0;
    require(std::from_chars(word.begin(), word.end(), value).ec == std::errc{}, "\"{}\" is not a number",
            word);
    return value;
  };
  return {static_cast<GateFunction::Kind>(found - function_names), number(words[1]), number(words[2])};
}

void set_functions(const Node& node, Recurrence& layer) {
  const int64_t each = layer.cell == Cell::lstm ? 3 : layer.cell == Cell::gru ? 2 : 1;
  const auto& text = node.attr<std::string>("gate_functions");
  const std::vector<std::string_view> given = split(text, ',');
  require(text.empty() || std::ssize(given) >= each * layer.directions, "it needs {} activations",
          each * layer.directions);
  for (int64_t direction = 0; direction < layer.directions; ++direction) {
    for (int64_t i = 0; i < each; ++i) {
      const GateFunction usual{i == 0 && each > 1 ? GateFunction::sigmoid : GateFunction::tanh};
      layer.functions[direction][i] = text.empty() ? usual : parse_function(given[direction * each + i]);
    }
  }
}

Recurrence layer_of(const Node& node, Cell cell) {
  const Ints x = node.input_type(0).largest().sizes();
  require(x.size() == 3, "the input must have steps, a batch and features");
  const auto directions =
      option_named<int64_t>(node, "direction", {{"forward", 1}, {"reverse", 1}, {"bidirectional", 2}});
  Recurrence layer{.cell = cell,
                   .dtype = node.input_type(0).dtype,
                   .last_is_reversed = node.attr<std::string>("direction") != "forward",
                   .linear_before_reset = cell == Cell::gru && node.attr<int64_t>("linear_before_reset") != 0,
                   .input_forget = cell == Cell::lstm && node.attr<int64_t>("input_forget") != 0,
                   .clip = std::max(node.attr<float>("clip"), 0.0F),
                   .length = x[0],
                   .directions = directions,
                   .batch = x[1],
                   .inputs = x[2],
                   .hidden = node.attr<int64_t>("hidden_size")};
  require(layer.hidden > 0 && layer.hidden <= INT32_MAX, "the hidden size is {}", layer.hidden);
  set_functions(node, layer);
  return layer;
}

template <Cell cell>
Types infer(const Node& node) {
  const Recurrence layer = layer_of(node, cell);
  need_short_floats(node, layer.dtype);
  const int64_t rows = Recurrence::gates_of(cell) * layer.hidden;
  const Dims& x = node.input_type(0).dims;
  const Type state{layer.dtype, {layer.directions, x[1], layer.hidden}};
  const Type needed[] = {{layer.dtype, {layer.directions, rows, x[2]}},
                         {layer.dtype, {layer.directions, rows, layer.hidden}},
                         {layer.dtype, {layer.directions, 2 * rows}},
                         {DType::i32, {x[1]}},
                         state,
                         state,
                         {layer.dtype, {layer.directions, 3 * layer.hidden}}};
  for (size_t slot = 1; slot < node.inputs().size(); ++slot) {
    if (node.input(slot) == nullptr || may_match(node.input_type(slot), needed[slot - 1])) continue;
    fail(Code::invalid_model, "the input {} is {}, not {}", node.op->inputs[slot].name,
         node.input_type(slot).str(), needed[slot - 1].str());
  }
  Types results(node.op->outputs.size(), state);
  results[0].dims.insert(results[0].dims.begin(), x[0]);
  return results;
}

template <Cell cell>
void lower(const Node& node, Lowering& out) {
  constexpr int64_t unit_cost = 50'000'000;
  Recurrence layer = layer_of(node, cell);
  Lowering::Operands operands(Recurrence::x);
  for (const Value& output : node.outputs) operands[output.index] = &output;
  operands.insert(operands.end(), node.inputs().begin(), node.inputs().end());
  const int64_t each =
      std::max(ceil_div(unit_cost, layer.step_cost()), ceil_div(layer.length, most_instructions));
  do {
    layer.steps = {layer.steps.end, std::min(layer.steps.end + each, layer.length)};
    out.emit(layer, operands);
  } while (layer.steps.end < layer.length);
}

// The batch of the input and of the first states.
bool by_sequence(const Node&, size_t slot, int64_t axis) {
  return axis == 1 && (slot == 0 || slot == 5 || slot == 6);
}

template <Cell cell>
constexpr OpDef op(std::string_view signature) {
  return {.signature = signature,
          .kind = Kind::recurrent,
          .infer = infer<cell>,
          .lower = lower<cell>,
          .keeps_apart = by_sequence};
}

constexpr OpDef ops[] = {
    op<Cell::lstm>(
        "CommonLSTM(x, w, r, b?, sequence_lens?, initial_h?, initial_c?, p?) -> (y, y_h, y_c) clip=-1.0 "
        "direction='forward' hidden_size=0 input_forget=0 gate_functions=''"),
    op<Cell::gru>(
        "CommonGRU(x, w, r, b?, sequence_lens?, initial_h?) -> (y, y_h) clip=-1.0 direction='forward' "
        "hidden_size=0 linear_before_reset=0 gate_functions=''"),
    op<Cell::simple>(
        "CommonRNN(x, w, r, b?, sequence_lens?, initial_h?) -> (y, y_h) clip=-1.0 direction='forward' "
        "hidden_size=0 gate_functions=''"),
};

}  // namespace

std::span<const OpDef> recurrent_ops() { return ops; }

}  // namespace omforge
