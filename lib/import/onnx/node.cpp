#include "import/onnx/node.h"

namespace omforge::onnx {

const Values& SourceNode::inputs() const {
  for (size_t slot = 0; slot < std::max<size_t>(inputs_.size(), 1); ++slot) input(slot);
  return inputs_;
}

Value* SourceNode::input(size_t slot) const {
  require(optional_input(slot) != nullptr, "input {} is missing", slot);
  return inputs_[slot];
}

const Weight& SourceNode::fixed_input(size_t slot) const {
  const Weight* weight = input(slot)->constant();
  if (weight != nullptr) return *weight;
  throw Error(Code::unsupported_operator,
              fmt::format("its input \"{}\" depends on the data, but must be known while converting",
                          proto_.inputs[slot]),
              "export the model so that this value is a constant, or follows from the inputs' shapes");
}

double SourceNode::fixed_scalar(size_t slot) const {
  require(fixed_input(slot).size() == 1, "input {} must be a single number", slot);
  return fixed_input(slot).at(0);
}

const AttributeProto* SourceNode::attribute(Bytes name) const {
  const auto found = std::ranges::find(proto_.attributes, name, &AttributeProto::name);
  return found == proto_.attributes.end() ? nullptr : &*found;
}

int64_t SourceNode::integer(Bytes name, int64_t otherwise) const {
  const AttributeProto* found = attribute(name);
  return found != nullptr ? found->i : otherwise;
}

int64_t SourceNode::integer(Bytes name) const {
  require(attribute(name) != nullptr, "the attribute {} is missing", name);
  return attribute(name)->i;
}

float SourceNode::real(Bytes name, float otherwise) const {
  const AttributeProto* found = attribute(name);
  return found != nullptr ? found->f : otherwise;
}

std::string SourceNode::text(Bytes name, Bytes otherwise) const {
  const AttributeProto* found = attribute(name);
  return std::string(found != nullptr ? found->s : otherwise);
}

Ints SourceNode::integers(Bytes name, Ints otherwise) const {
  const AttributeProto* found = attribute(name);
  if (found != nullptr && !found->ints.empty()) return found->ints;
  return otherwise;
}

Weight SourceNode::tensor(Bytes name) const {
  require(attribute(name) != nullptr, "the attribute {} is missing", name);
  return tensors_.weight(TensorProto::parse(attribute(name)->t));
}

std::optional<Ints> SourceNode::argument(Bytes name, size_t slot) const {
  if (optional_input(slot) != nullptr) return fixed_input(slot).ints();
  const AttributeProto* found = attribute(name);
  return found != nullptr ? std::optional(found->ints) : std::nullopt;
}

}  // namespace omforge::onnx
