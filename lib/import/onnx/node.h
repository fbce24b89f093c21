// What an operator's importer works with: one ONNX node, and a builder for the nodes that stand for it.
#pragma once

#include "exec/builder.h"
#include "import/onnx/tensors.h"
#include "ops/shapes.h"

namespace omforge::onnx {

class SourceNode : public Builder {
 public:
  SourceNode(Graph& graph, std::string name, const NodeProto& proto, Values inputs, int64_t opset,
             TensorSource& tensors)
      : Builder(graph, std::move(name)),
        proto_(proto),
        inputs_(std::move(inputs)),
        opset_(opset),
        tensors_(tensors) {}

  Bytes op_type() const { return proto_.op_type; }
  int64_t opset() const { return opset_; }
  size_t output_count() const { return proto_.outputs.size(); }
  bool has_output(size_t slot) const { return slot < output_count() && !proto_.outputs[slot].empty(); }

  const Values& inputs() const;  // of a variadic operator: at least one, and none absent
  Value* input(size_t slot = 0) const;
  Value* optional_input(size_t slot) const { return slot < inputs_.size() ? inputs_[slot] : nullptr; }
  Ints sizes(size_t slot = 0) const { return input(slot)->type.sizes(); }
  int64_t rank(size_t slot = 0) const { return input(slot)->type.rank(); }

  // An input that decides a shape, and so must follow from constants and the inputs' shapes.
  const Weight& fixed_input(size_t slot) const;
  double fixed_scalar(size_t slot) const;

  const AttributeProto* attribute(Bytes name) const;  // null if absent
  int64_t integer(Bytes name, int64_t otherwise) const;
  int64_t integer(Bytes name) const;  // required
  bool flag(Bytes name, bool otherwise = false) const { return integer(name, otherwise ? 1 : 0) != 0; }
  float real(Bytes name, float otherwise) const;
  std::string text(Bytes name, Bytes otherwise) const;
  Ints integers(Bytes name, Ints otherwise = {}) const;
  Weight tensor(Bytes name) const;
  int64_t axis(int64_t otherwise) const { return axis_in(integer("axis", otherwise), rank()); }

  // Integers that were an attribute in older opsets and are an input in newer ones.
  std::optional<Ints> argument(Bytes name, size_t slot) const;

 private:
  const NodeProto& proto_;
  Values inputs_;
  int64_t opset_;
  TensorSource& tensors_;
};

// An importer gives the node's outputs in order. It may leave out trailing ones, which then must go unused.
struct Importer {
  Bytes op_type;
  Values (*import)(SourceNode&);
};

// Each family's rows, in the file of that name.
std::span<const Importer> math_importers(), network_importers(), resize_importers(), shape_importers(),
    window_importers();

}  // namespace omforge::onnx
