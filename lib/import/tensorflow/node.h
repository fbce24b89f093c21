// What an operator's importer works with: one TensorFlow node, and a builder for the nodes that stand for it.
#pragma once

#include "exec/term.h"
#include "import/tensorflow/table.h"
#include "import/tensorflow/wire.h"

namespace omforge::tensorflow {

class Scope;

class SourceNode : public Builder {
 public:
  SourceNode(Scope& scope, const NodeDef& def, Values inputs);

  Scope& scope() const { return scope_; }
  const NodeDef& def() const { return def_; }
  const std::string& name() const { return name_; }
  bool is(Bytes op) const { return def_.op == op; }
  // Where the model takes an input from, and how it names that. as_other() may add inputs that have neither.
  Edge edge(size_t slot) const;
  Bytes input_name(size_t slot) const { return slot < def_.input_names.size() ? def_.input_names[slot] : ""; }
  // The node that gives an input, as it was imported, if it is of one of these types.
  std::optional<SourceNode> producer(size_t slot, std::initializer_list<Bytes> ops) const;

  const Values& inputs() const { return inputs_; }
  Value* input(size_t slot = 0) const;
  const Dims& shape(size_t slot = 0) const { return input(slot)->type.dims; }
  int64_t rank(size_t slot = 0) const { return input(slot)->type.rank(); }
  DType dtype(size_t slot = 0) const { return input(slot)->type.dtype; }
  void need_rank(size_t slot, int64_t rank) const;
  Term term(Value* value) { return {*this, value}; }
  Term in(size_t slot) { return term(input(slot)); }

  // The elements of an input that holds sizes, which need not be known before the model runs.
  Dims sizes_in(size_t slot) const;
  Dim size_in(size_t slot) const;
  // An input that must follow from constants and the inputs' shapes.
  const Weight& fixed(size_t slot) const;
  double fixed_number(size_t slot) const;
  int64_t fixed_integer(size_t slot) const { return truncate<int64_t>(fixed_number(slot)); }

  int64_t integer(Bytes name, int64_t otherwise = 0) const;
  bool flag(Bytes name, bool otherwise = false) const { return integer(name, otherwise ? 1 : 0) != 0; }
  float real(Bytes name, float otherwise) const;
  Bytes text(Bytes name, Bytes otherwise = "") const;
  Ints integers(Bytes name, Ints otherwise = {}) const;
  DType type(Bytes name, DType otherwise) const;

  Term filled(const Sizes& sizes, double value, DType dtype) {
    return term(expand(scalar(value, dtype), sizes));
  }

 private:
  Scope& scope_;
  const NodeDef& def_;
  Values inputs_;
};

// Gives the first input, for what matters only to training or to TensorFlow's own executor.
Values first_input(SourceNode& n);

// What another importer makes of the node, under the name that it expects and with other inputs.
Values as_other(SourceNode& n, const Importer& importer, Values inputs);
Values as_tensorflow(SourceNode& n, Bytes op, Values inputs);

// That of the point (x, y), from -pi to pi.
Term angle_of(const Term& x, const Term& y);

// A range of the dims. A negative place counts from the end.
Dims part(const Dims& dims, int64_t first, int64_t end = INT64_MAX);
Dims joined(std::initializer_list<Dims> parts);

}  // namespace omforge::tensorflow
