#include "import/onnx/deferred.h"

#include <protozero/pbf_writer.hpp>

#include "import/onnx/scope.h"
#include "import/onnx/table.h"
#include "support/text.h"

namespace omforge {
namespace onnx {
namespace {

using protozero::pbf_writer;

void put(pbf_writer& message, uint32_t field, Bytes bytes) {
  message.add_bytes(field, bytes.data(), bytes.size());
}

// A model of this one node.
std::string encoded(const SourceNode& n) {
  std::string bytes;
  pbf_writer model(bytes);
  pbf_writer(model, 8).add_int64(2, n.opset());
  pbf_writer graph(model, 7);
  pbf_writer node(graph, 1);
  for (const Bytes output : n.proto().outputs) put(node, 2, output);
  put(node, 4, n.op_type());
  put(node, 7, n.proto().domain);
  for (const AttributeProto& attribute : n.proto().attributes) {
    pbf_writer fields(node, 5);
    put(fields, 1, attribute.name);
    fields.add_float(2, attribute.f);
    fields.add_int64(3, attribute.i);
    put(fields, 4, attribute.s);
    fields.add_packed_float(7, attribute.floats.begin(), attribute.floats.end());
    fields.add_packed_int64(8, attribute.ints.begin(), attribute.ints.end());
    for (const Bytes text : attribute.strings) put(fields, 9, text);
  }
  node.commit();
  graph.commit();
  return bytes;
}

Type unknown(DType dtype, int64_t rank, size_t output = 0) {
  require(rank >= 0, "it removes more axes than there are");
  Type type{dtype};
  for (int64_t axis = 0; axis < std::min<int64_t>(rank, max_rank + 1); ++axis)
    type.dims.push_back(Dim::opaque(fmt::format("{}:{}", output, axis)));
  return type;
}

// For operators that take sizes or axes as inputs: what holds whatever those turn out to be.
std::optional<Types> types_for_any_values(const SourceNode& n) {
  const auto is = [&](std::initializer_list<Bytes> names) { return is_one_of(n.op_type(), names); };
  const auto length = [&](size_t slot) { return n.input(slot)->type.size(); };
  const auto of_rank = [&](int64_t rank) { return Types{unknown(n.dtype(), rank)}; };
  const auto generated = [&](int64_t rank) {
    return Types{unknown(dtype_from(n.integer("output_datatype", 1)), rank)};
  };

  if (is({"CenterCropPad", "DFT", "MaxUnpool", "Pad", "Resize", "Slice", "Split", "Upsample"})) {
    Types types;
    for (size_t output = 0; output < n.output_count(); ++output)
      types.push_back(unknown(n.dtype(), n.rank(), output));
    return types;
  }
  if (is({"CumProd", "CumSum", "LogCumSumExp"})) return Types{n.input()->type};
  if (is({"Dropout"})) return Types{n.input()->type, {DType::boolean, n.input()->type.dims}};
  if (is({"BlackmanWindow", "HammingWindow", "HannWindow"})) return generated(1);
  if (is({"MelWeightMatrix"})) return generated(2);
  if (is({"Unpack"})) return Types{unknown(DType::u8, n.rank())};
  if (is({"STFT"})) return of_rank(4);
  if (is({"AffineGrid"})) return of_rank(length(1));
  if (is({"Col2Im"})) return of_rank(2 + length(1));
  if (is({"OneHot"})) return Types{unknown(n.dtype(2), n.rank() + 1)};
  if (is({"Unsqueeze"})) return of_rank(n.rank() + length(1));
  if (is({"Squeeze"}) && n.optional_input(1) != nullptr) return of_rank(n.rank() - length(1));
  if (n.op_type().starts_with("Reduce"))
    return of_rank(n.rank() - (n.flag("keepdims", true) ? 0 : length(1)));
  if (!is({"Unique"})) return std::nullopt;
  return Types{unknown(n.dtype(), n.attribute("axis") != nullptr ? n.rank() : 1), unknown(DType::i64, 1, 1),
               unknown(DType::i64, 1, 2), unknown(DType::i64, 1, 3)};
}

int64_t trial_size(const Dim& dim, int64_t size) {
  return std::clamp(size, dim.bounds().low, dim.bounds().high);
}

// The node's results if each unknown size were as near to `size` as it can be.
std::optional<Types> types_on_trial(const SourceNode& n, const Values& inputs, int64_t size) try {
  Graph graph;
  Values stand_ins;
  for (const Value* input : inputs) {
    if (input == nullptr || input->constant() != nullptr) {
      stand_ins.push_back(input != nullptr ? Builder(graph, "").constant(*input->constant()) : nullptr);
      continue;
    }
    Type type = input->type;
    for (Dim& dim : type.dims) dim = trial_size(dim, size);
    Node& data = add_node(graph, "Data", "", {}, {});
    graph.set_outputs(data, {type});
    stand_ins.push_back(data.output());
  }
  Types types;
  for (const Value* result : import_alone(graph, n.name(), n.proto(), n.opset(), std::move(stand_ins)))
    types.push_back(result != nullptr ? result->type : Type{});
  return types;
} catch (const Error&) {
  return std::nullopt;
}

// A size that stays the same from the least to the largest inputs is taken as fixed. The run checks that.
std::optional<Types> types_by_trials(const SourceNode& n, const Values& inputs) {
  std::vector<Types> trials;
  Ints sizes;
  for (const int64_t size : {1, 2, 3, 4, 8, 32, 96, 512}) {
    if (std::optional<Types> types = types_on_trial(n, inputs, size)) {
      trials.push_back(std::move(*types));
      sizes.push_back(size);
    }
  }
  if (trials.empty()) return std::nullopt;
  const auto was_varied = [&](const Dim& dim) {
    const int64_t first = trial_size(dim, sizes.front());
    const int64_t last = trial_size(dim, sizes.back());
    return dim.known() || last >= 8 * first || Bounds{first, last} == dim.bounds();
  };
  const bool spanned = std::ranges::all_of(inputs, [&](const Value* input) {
    return input == nullptr || std::ranges::all_of(input->type.dims, was_varied);
  });
  Types types = trials.back();
  for (size_t output = 0; output < types.size(); ++output) {
    const Type any = unknown(types[output].dtype, types[output].rank(), output);
    for (const Types& trial : trials) {
      if (trial.size() != types.size() || trial[output].rank() != any.rank()) return std::nullopt;
      for (int64_t axis = 0; axis < any.rank(); ++axis) {
        Dim& dim = types[output].dims[axis];
        if (!spanned || !dim.known() || dim != trial[output].dims[axis]) dim = any.dims[axis];
      }
    }
  }
  return types;
}

}  // namespace

Values import_alone(Graph& graph, std::string name, const NodeProto& node, int64_t opset, Values inputs) {
  const Importer* importer = find_importer(node.domain, node.op_type);
  support(importer != nullptr, "there is no importer for {}", node.op_type);
  const ModelProto model{.opset = opset, .graph = GraphProto{}};
  TensorSource no_tensors;
  Context context{model, no_tensors, &graph};
  Scope scope(context, *model.graph);
  SourceNode source(scope, std::move(name), node, std::move(inputs));
  return importer->import(source);
}

std::optional<Values> defer(SourceNode& n, const Importer& importer) {
  const auto stands_alone = [](const AttributeProto& attribute) {
    return !attribute.g && attribute.t.empty() && attribute.sparse_tensor.empty();
  };
  if (importer.takes_sequences || !std::ranges::all_of(n.proto().attributes, stands_alone))
    return std::nullopt;
  Values inputs;
  Ints slots;
  for (size_t slot = 0; slot < n.proto().inputs.size(); ++slot) {
    if (inputs.emplace_back(n.optional_input(slot)) != nullptr) slots.push_back(static_cast<int64_t>(slot));
  }
  std::optional<Types> types = types_by_trials(n, inputs);
  if (!types) types = types_for_any_values(n);
  if (!types) return std::nullopt;

  std::erase(inputs, nullptr);
  Graph& graph = *n.scope().context().graph;
  Node& node =
      add_node(graph, "FrameworkOp", n.name(), inputs,
               {{"original_type", std::string(n.op_type())}, {"node_def", encoded(n)}, {"slots", slots}});
  graph.set_outputs(node, with_symbols(node, std::move(*types)));
  infer_types(node);
  return outputs_of(node);
}

}  // namespace onnx

Values import_deferred(Graph& graph, const Node& node, const Values& inputs) {
  constexpr int64_t most_inputs = 1 << 16;
  const onnx::ModelProto model = onnx::parse_model(node.attr<std::string>("node_def"));
  const auto& slots = node.attr<Ints>("slots");
  require(model.graph && model.graph->nodes.size() == 1 && slots.size() == inputs.size(),
          "its node_def is damaged");
  Values placed;
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(slots[i] >= std::ssize(placed) && slots[i] < most_inputs, "its slots are damaged");
    placed.resize(slots[i]);
    placed.push_back(inputs[i]);
  }
  return onnx::import_alone(graph, node.name, model.graph->nodes[0], model.opset, std::move(placed));
}

}  // namespace omforge
