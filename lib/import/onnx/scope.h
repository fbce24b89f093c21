// Walking one ONNX graph: the model's own, a subgraph, or the body of a function.
#pragma once

#include <unordered_map>

#include "import/custom.h"
#include "import/onnx/tensors.h"
#include "import/spent_constants.h"

namespace omforge::onnx {

// What the scopes of one model share.
struct Context {
  const ModelProto& model;
  TensorSource& tensors;
  Graph* graph;  // that nodes are being added to
  const CustomOperators* custom = nullptr;
  // The values that stand for sequences, with their elements, and for empty optionals, with nothing. They
  // are constants that no node reads. An optional that has a value is just that value.
  std::unordered_map<const Value*, std::optional<Values>> containers;
  Strings warnings;
  Unfolding unfolded;
  const class Scope* root = nullptr;
};

class Scope {
 public:
  Scope(Context& context, const GraphProto& proto) : Scope(context, proto, {.opset = context.model.opset}) {}
  static Scope of_subgraph(Scope& outer, const GraphProto& proto, const std::string& node_name);

  Context& context() const { return context_; }
  int64_t opset() const { return setting_.opset; }

  bool is_initializer(Bytes name) const;
  bool mentions(Bytes name) const;  // as a tensor or a node
  Graph::OutputName output_name(Bytes name) const;

  // Gives an input its value. The name must outlive the scope.
  void bind(Bytes name, Value* value);
  // Gives a name of the outer scope another value here.
  void stand_in(Bytes name, Value* value) { names_.try_emplace(name, Named{.value = value}); }

  // For the model's own graph, whose inputs are not constants.
  void drop_spent_constants() { spent_.emplace(*context_.graph); }

  // Adds the nodes that the outputs need, and gives the outputs.
  Values run();
  Values run(const Values& arguments);

  Value* value(Bytes name);

 private:
  struct Setting {
    int64_t opset = 0;
    int depth = 0;
    std::string prefix;                      // of the nodes' names
    Scope* outer = nullptr;                  // of a subgraph
    std::vector<AttributeProto> attributes;  // of the call that this lies in, then their defaults
  };

  struct Named {
    int64_t producer = -1;
    int64_t slot = 0;
    int64_t readers = 0;
    const TensorProto* initializer = nullptr;
    Value* value = nullptr;  // stays null for an argument that a call leaves out
  };

  Scope(Context& context, const GraphProto& proto, Setting setting);

  Named* find(Bytes name);  // null if this scope has no such tensor
  void resolve_names();
  Value* value_of(Bytes name, Named& named);
  void add_node(int64_t index);
  void give(Named& named, Value* value);
  const FunctionProto* function_for(const NodeProto& node) const;
  Ints needed_nodes();
  void refuse_unknown_operators() const;  // those of this scope, but it lists the whole model's
  NodeProto with_call_attributes(NodeProto node) const;
  Values call(const FunctionProto& function, const NodeProto& node, const std::string& name,
              const Values& inputs);
  bool has_expansion(const NodeProto& node) const;
  Values expand(const NodeProto& node, const std::string& name, const Values& inputs);
  Values import_node(const NodeProto& node, const std::string& name, Values inputs);

  Context& context_;
  const GraphProto& proto_;
  Setting setting_;
  std::unordered_map<Bytes, Named> names_;  // of tensors
  // So that a name is looked up once where it stands. Each node has its outputs, inputs and captures here,
  // null for those that no node or initializer of this scope gives.
  std::vector<Named*> ports_;
  std::vector<size_t> first_ports_;
  std::vector<std::string> node_names_;
  Ints order_;
  std::optional<SpentConstants> spent_;
};

}  // namespace omforge::onnx
