#include "import/onnx/node.h"

#include "import/onnx/scope.h"
#include "import/onnx/table.h"

namespace omforge::onnx {

SourceNode::SourceNode(Scope& scope, std::string name, const NodeProto& proto, Values inputs)
    : Builder(*scope.context().graph, std::move(name)),
      Attributes(proto),
      scope_(scope),
      inputs_(std::move(inputs)) {}

int64_t SourceNode::opset() const { return scope_.opset(); }

Bytes SourceNode::input_name(size_t slot) const {
  return slot < proto_.inputs.size() ? proto_.inputs[slot] : "";
}

const Values& SourceNode::inputs() const {
  for (size_t slot = 0; slot < std::max<size_t>(inputs_.size(), 1); ++slot) input(slot);
  return inputs_;
}

Value* SourceNode::input(size_t slot) const {
  require(optional_input(slot) != nullptr, "input {} is missing", slot);
  return inputs_[slot];
}

void SourceNode::need_rank(size_t slot, int64_t rank) const {
  require(input(slot)->type.rank() == rank, "its input \"{}\" has {} axes, not {}", input_name(slot),
          input(slot)->type.rank(), rank);
}

const Weight& SourceNode::fixed_input(size_t slot) const {
  const Weight* weight = input(slot)->constant();
  if (weight != nullptr) return *weight;
  throw NotFixed(fmt::format("its input \"{}\" must be known while converting", input_name(slot)));
}

double SourceNode::fixed_scalar(size_t slot) const {
  require(fixed_input(slot).size() == 1, "input {} must be a single number", slot);
  return fixed_input(slot).at(0);
}

Weight SourceNode::tensor(Bytes name) const {
  const AttributeProto* found = attribute(name);
  require(found != nullptr, "the attribute {} is missing", name);
  return scope_.context().tensors.weight(found->sparse_tensor.empty()
                                             ? TensorProto::parse(found->t)
                                             : TensorProto::parse_sparse(found->sparse_tensor));
}

std::optional<Ints> SourceNode::argument(Bytes name, size_t slot) const {
  if (optional_input(slot) != nullptr) return fixed_input(slot).ints();
  return has(name) ? std::optional(integers(name)) : std::nullopt;
}

std::optional<Dims> SourceNode::sizes_argument(Bytes name, size_t slot) const {
  if (optional_input(slot) != nullptr) return known_dims(*input(slot));
  return has(name) ? std::optional<Dims>(Sizes(integers(name))) : std::nullopt;
}

Term SourceNode::positions(const Dim& count, int64_t later_axes, DType dtype) {
  require(count.bounds().high >= 0, "a size of {} is negative", count.str());
  const Term list = term(iota(count));
  Dims dims(later_axes + 1, 1);
  dims[0] = list.dim(0);
  return list.reshape(dims).cast(dtype);
}

Values SourceNode::import_as(Bytes op_type, Values inputs, std::vector<AttributeProto> attributes) {
  attributes.insert(attributes.end(), proto_.attributes.begin(), proto_.attributes.end());
  const NodeProto proto{.op_type = op_type, .attributes = std::move(attributes)};
  SourceNode other(scope_, name_, proto, std::move(inputs));
  return find_importer("", op_type)->import(other);
}

Values SourceNode::import_widened(Values (*import)(SourceNode&)) {
  const DType narrow = dtype();
  if (!is_float(narrow) || size_of(narrow) > 2) return import(*this);
  const auto retyped = [&](Values values, DType from, DType to) {
    for (Value*& value : values) {
      if (value != nullptr && value->type.dtype == from) value = cast(value, to);
    }
    return values;
  };
  SourceNode wide = with_inputs(retyped(inputs_, narrow, DType::f32));
  return retyped(import(wide), DType::f32, narrow);
}

const GraphProto& SourceNode::graph_attribute(Bytes name, size_t argument_count) const {
  const AttributeProto* found = attribute(name);
  require(found != nullptr && found->g, "the graph {} is missing", name);
  require(found->g->inputs.size() == argument_count, "the graph {} takes {} inputs, not {}", name,
          found->g->inputs.size(), argument_count);
  return *found->g;
}

Values SourceNode::inline_graph(Bytes name, const Values& arguments) {
  return Scope::of_subgraph(scope_, graph_attribute(name, arguments.size()), name_).run(arguments);
}

const Values& SourceNode::sequence(size_t slot) const {
  require(!is_tensor(slot) && !is_nothing(slot), "its input \"{}\" is not a sequence", input_name(slot));
  return *scope_.context().containers.at(input(slot));
}

Value* SourceNode::make_nothing() {
  Value* const handle = ints({});
  scope_.context().containers[handle] = std::nullopt;
  return handle;
}

Value* SourceNode::make_sequence(Values elements) {
  scope_.context().unfolded.count(std::ssize(elements));
  Value* const handle = make_nothing();
  scope_.context().containers[handle] = std::move(elements);
  return handle;
}

bool SourceNode::is_tensor(size_t slot) const { return !scope_.context().containers.contains(input(slot)); }

bool SourceNode::is_nothing(size_t slot) const {
  return optional_input(slot) == nullptr ||
         (!is_tensor(slot) && !scope_.context().containers.at(input(slot)));
}

bool is_filled_with(const Value* value, float number) {
  const Weight* weight = value->constant();
  return weight != nullptr && std::ranges::all_of(weight->floats(), [&](float x) { return x == number; });
}

}  // namespace omforge::onnx
