// The graph: nodes in an order in which they can run, joined by the values that they produce.
#pragma once

#include <list>
#include <optional>

#include "ir/signature.h"
#include "ir/type.h"
#include "tensor/weight.h"

namespace omforge {

class Graph;
class Node;

struct Use {
  Node* node;
  size_t slot;
};

struct Value {
  Node* producer = nullptr;
  size_t index = 0;  // among the producer's outputs
  size_t id = 0;     // below Graph::value_count(), for side tables; subgraphs count with their root
  Type type;
  std::vector<Use> uses;                 // in no particular order
  std::shared_ptr<const Dims> contents;  // of a small integer tensor that holds sizes; see known_dims()

  // The contents, if the producer is a Const.
  const Weight* constant() const;
};

using Values = std::vector<Value*>;

class Node {
 public:
  // Most walks over a graph look no further than these, so they share a cache line.
  const Signature* op = nullptr;
  std::unique_ptr<Weight> weight;  // of a Const
  std::vector<Value> outputs;      // never resized
  std::vector<Graph> subgraphs;    // they see nothing outside: their Data nodes stand for this node's inputs

  std::shared_ptr<const Graph> members;  // of a group, with values of their own: see ops/group.h
  std::vector<AttrValue> attrs;          // all of the signature's, in its order
  std::string name;                      // the source's; the nodes made from one source node share it
  std::map<std::string, AttrValue, std::less<>> notes;  // further attributes, for the runtime alone
  size_t serial = 0;  // value_count() when it was added; names the sizes that only its data decide

  bool is(std::string_view op_name) const { return op->name == op_name; }

  // An optional input that is absent is null.
  const Values& inputs() const { return inputs_; }
  Value* input(size_t slot) const { return slot < inputs_.size() ? inputs_[slot] : nullptr; }
  void set_input(size_t slot, Value* value);

  const Type& input_type(size_t slot) const { return inputs_[slot]->type; }
  Value* output() { return &outputs.front(); }
  const Value* output() const { return &outputs.front(); }

  template <class T>
  const T& attr(std::string_view attr_name) const {
    return std::get<T>(attrs[attr_index(attr_name)]);
  }
  bool has_attr(std::string_view attr_name) const;
  void set_attr(std::string_view attr_name, AttrValue value);
  Attrs named_attrs() const;

 private:
  friend class Graph;

  size_t attr_index(std::string_view attr_name) const;

  Values inputs_;
  std::vector<size_t> use_indices_;  // where each input's `uses` lists this node
  std::list<Node>::iterator place_;
};

inline const Weight* Value::constant() const { return producer->weight.get(); }

// The model's inputs are its Data nodes. Its outputs are the inputs of a last node, NetOutput, so that they
// count as uses like any other.
class Graph {
 public:
  // How applications see an output: the source's node, that node's output, and the tensor.
  struct OutputName {
    std::string node;
    int64_t index = 0;
    std::string tensor;
  };

  std::vector<OutputName> output_names;

  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  auto begin() { return nodes_.begin(); }
  auto end() { return nodes_.end(); }
  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }
  size_t size() const { return nodes_.size(); }
  size_t value_count() const { return *value_count_; }

  std::vector<const Value*> inputs() const;
  const Values& outputs() const { return nodes_.back().inputs(); }

  // Adds a node with default attributes and no outputs yet, at the end or before another.
  Node& add(const Signature& op, std::string name, const Values& inputs, Node* before = nullptr);
  void set_outputs(Node& node, std::vector<Type> types);
  // Adds at the end what another graph's node is, with its outputs and subgraphs.
  Node& add_copy(const Node& node, const Values& inputs);
  void erase(Node& node);  // whose outputs have no uses
  void move_to_end(Node& node);
  void take(Graph& other, Node& node);  // to this graph's end, with its edges

  // Makes another graph, which may be empty, fit to be a subgraph of one of this one's nodes.
  Graph adopt(Graph graph) const;
  // Closes the gaps that removed values leave in side tables. All sizes must be fixed, since a Dim may name
  // a value by its number. A subgraph then counts apart from its root, until that is renumbered too.
  void renumber();

 private:
  std::list<Node> nodes_;
  size_t input_count_ = 0;  // so that the search for them can end early
  std::shared_ptr<size_t> value_count_ = std::make_shared<size_t>(0);
};

// Visits the nodes in order, each before those of its subgraphs.
template <class AnyGraph, class Visit>
void for_each_node(AnyGraph& graph, const Visit& visit) {
  for (auto& node : graph) {
    visit(node);
    for (auto& subgraph : node.subgraphs) for_each_node(subgraph, visit);
  }
}

// Whether nothing needs the node. Inputs count as needed, since applications pass them.
bool is_dead(const Node& node);

void replace_uses(Value* old_value, Value* new_value);

// A name for each node that no other has, by the nodes' order. Inputs keep theirs, since applications see
// them.
std::vector<std::string> unique_names(const Graph& graph);

}  // namespace omforge
