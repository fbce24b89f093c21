#include "import/tensorflow/node.h"

#include "import/tensorflow/scope.h"

namespace omforge::tensorflow {

SourceNode::SourceNode(Scope& scope, const NodeDef& def, Values inputs)
    : Builder(scope.target().graph(), scope.name_of(def)),
      scope_(scope),
      def_(def),
      inputs_(std::move(inputs)) {}

Edge SourceNode::edge(size_t slot) const {
  require(slot < def_.inputs.size() && def_.inputs[slot].node >= 0, "input {} is missing", slot);
  return def_.inputs[slot];
}

std::optional<SourceNode> SourceNode::producer(size_t slot, std::initializer_list<Bytes> ops) const {
  const NodeDef& def = scope_.body()[edge(slot)];
  if (std::ranges::count(ops, def.op) == 0 || !scope_.imported_here(edge(slot))) return std::nullopt;
  return SourceNode(scope_, def, scope_.values(def.inputs));
}

Value* SourceNode::input(size_t slot) const {
  require(slot < inputs_.size(), "input {} is missing", slot);
  return inputs_[slot];
}

void SourceNode::need_rank(size_t slot, int64_t rank) const {
  require(input(slot)->type.rank() == rank, "its input {} has {} axes, not {}", slot,
          input(slot)->type.rank(), rank);
}

Dims SourceNode::sizes_in(size_t slot) const {
  require(is_integer(dtype(slot)), "its input {} must hold integers", slot);
  return known_dims(*input(slot));
}

Dim SourceNode::size_in(size_t slot) const {
  const Dims sizes = sizes_in(slot);
  require(sizes.size() == 1, "its input {} must be a single number", slot);
  return sizes[0];
}

const Weight& SourceNode::fixed(size_t slot) const {
  if (const Weight* weight = input(slot)->constant()) return *weight;
  throw Error(Code::unsupported_operator,
              fmt::format("its input \"{}\" depends on the data, but must be known while converting",
                          input_name(slot)),
              "export the model so that this value is a constant, or follows from the inputs' shapes");
}

double SourceNode::fixed_number(size_t slot) const {
  require(fixed(slot).size() == 1, "its input {} must be a single number", slot);
  return fixed(slot).at(0);
}

int64_t SourceNode::integer(Bytes name, int64_t otherwise) const { return integers(name, {otherwise})[0]; }

float SourceNode::real(Bytes name, float otherwise) const {
  const Floats values = def_.attribute(name).floats;
  return values.empty() ? otherwise : values[0];
}

Bytes SourceNode::text(Bytes name, Bytes otherwise) const {
  const std::vector<Bytes> values = def_.attribute(name).texts;
  return values.empty() ? otherwise : values[0];
}

Ints SourceNode::integers(Bytes name, Ints otherwise) const {
  Ints values = def_.attribute(name).ints;
  return values.empty() ? std::move(otherwise) : std::move(values);
}

DType SourceNode::type(Bytes name, DType otherwise) const {
  const int64_t number = integer(name);
  return number == 0 ? otherwise : dtype_from(number);
}

Values first_input(SourceNode& n) { return {n.input()}; }

Values as_other(SourceNode& n, const Importer& importer, Values inputs) {
  NodeDef def = n.def();
  def.op = importer.op;
  def.inputs.resize(inputs.size(), n.edge(0));
  def.input_names.resize(n.inputs().size());
  def.input_names.resize(inputs.size(), "an attribute");
  SourceNode other(n.scope(), def, std::move(inputs));
  return importer.import(other);
}

Values as_tensorflow(SourceNode& n, Bytes op, Values inputs) {
  return as_other(n, *find_importer(op), std::move(inputs));
}

Dims part(const Dims& dims, int64_t first, int64_t end) {
  const auto place = [&](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + std::ssize(dims) : index, 0, std::ssize(dims));
  };
  return {dims.begin() + place(first), dims.begin() + std::max(place(first), place(end))};
}

Dims joined(std::initializer_list<Dims> parts) {
  Dims all;
  for (const Dims& dims : parts) all.insert(all.end(), dims.begin(), dims.end());
  return all;
}

}  // namespace omforge::tensorflow
