// What an operator's importer works with: one ONNX node, and a builder for the nodes that stand for it.
#pragma once

#include "exec/term.h"
#include "import/onnx/attributes.h"
#include "ops/shapes.h"

namespace omforge::onnx {

class Scope;

class SourceNode : public Builder, public Attributes {
 public:
  SourceNode(Scope& scope, std::string name, const NodeProto& proto, Values inputs);

  Scope& scope() const { return scope_; }
  const std::string& name() const { return name_; }
  Bytes op_type() const { return proto_.op_type; }
  int64_t opset() const;
  size_t output_count() const { return proto_.outputs.size(); }
  bool has_output(size_t slot) const { return slot < output_count() && !proto_.outputs[slot].empty(); }

  const Values& inputs() const;  // of a variadic operator: at least one, and none absent
  Value* input(size_t slot = 0) const;
  Value* optional_input(size_t slot) const { return slot < inputs_.size() ? inputs_[slot] : nullptr; }
  const Dims& shape(size_t slot = 0) const { return input(slot)->type.dims; }
  // Like fixed_input(), this throws NotFixed where only run time can tell. The node is then deferred.
  Ints sizes(size_t slot = 0) const { return input(slot)->type.sizes(); }
  int64_t rank(size_t slot = 0) const { return input(slot)->type.rank(); }
  DType dtype(size_t slot = 0) const { return input(slot)->type.dtype; }
  void need_rank(size_t slot, int64_t rank) const;

  // An input that decides a shape, and so must follow from constants and the inputs' shapes.
  const Weight& fixed_input(size_t slot) const;
  double fixed_scalar(size_t slot) const;

  Weight tensor(Bytes name) const;
  int64_t axis(int64_t otherwise) const { return axis_in(integer("axis", otherwise), rank()); }

  // Integers that were an attribute in older opsets and are an input in newer ones.
  std::optional<Ints> argument(Bytes name, size_t slot) const;
  std::optional<Dims> sizes_argument(Bytes name, size_t slot) const;  // need not be fixed

  Term term(Value* value) { return {*this, value}; }
  Term in(size_t slot) { return term(input(slot)); }
  Term matmul(Value* left, Value* right) { return term(import_as("MatMul", {left, right})[0]); }
  // 0, 1, ... along an axis that has `later_axes` of size 1 after it.
  Term positions(const Dim& count, int64_t later_axes = 0, DType dtype = DType::i64);
  SourceNode with_inputs(Values inputs) const { return {scope_, name_, proto_, std::move(inputs)}; }
  // What another operator would make of these inputs and attributes, and of this node's other attributes.
  Values import_as(Bytes op_type, Values inputs, std::vector<AttributeProto> attributes = {});
  // What an importer makes of this node with its 16-bit floats widened, narrowed again.
  Values import_widened(Values (*import)(SourceNode&));
  const GraphProto& graph_attribute(Bytes name, size_t argument_count) const;
  // Adds the nodes of a graph attribute, and gives its outputs.
  Values inline_graph(Bytes name, const Values& arguments = {});

  // Sequences and optionals last only while importing. Each has a value that stands for it; see Context.
  const Values& sequence(size_t slot) const;
  Value* make_sequence(Values elements);
  Value* make_nothing();
  bool is_tensor(size_t slot) const;
  bool is_nothing(size_t slot) const;

 private:
  Bytes input_name(size_t slot) const;

  Scope& scope_;
  Values inputs_;
};

// An importer gives the node's outputs in order. One that is null or left out must go unused.
struct Importer {
  Bytes op_type;
  Values (*import)(SourceNode&);
  bool takes_sequences = false;  // or optionals
  Bytes domain;
};

// For a formula whose steps could overflow float16, or lose its digits, although the result fits.
template <Values (*import)(SourceNode&)>
Values widened(SourceNode& n) {
  return n.import_widened(import);
}

// Whether the value is a constant, and each of its elements is this number.
bool is_filled_with(const Value* value, float number);

// Lets an importer template take the name of an operator.
template <size_t size>
struct OpName {
  char text[size];
  constexpr OpName(const char (&literal)[size]) { std::copy_n(literal, size, text); }  // NOLINT: for literals
};

}  // namespace omforge::onnx
