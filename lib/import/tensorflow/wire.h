// A GraphDef, read in place. Attributes are decoded when they are asked for, and weights never.
#pragma once

#include <unordered_map>

#include "import/fields.h"
#include "tensor/weight.h"

namespace omforge::tensorflow {

struct Importer;

// An output of a node, by their numbers.
struct Edge {
  int32_t node = -1;  // if the graph has none of that name
  int32_t index = 0;

  auto operator<=>(const Edge&) const = default;
};

// A single value is a list of one.
struct Attribute {
  Ints ints;  // also flags and types
  Floats floats;
  std::vector<Bytes> texts;  // also functions' names, and the messages of shapes and tensors
};

struct NodeDef {
  Bytes name, op;
  std::vector<Bytes> input_names;  // those that only order the nodes come last, and start with ^
  std::vector<std::pair<Bytes, Bytes>> attributes;

  const Importer* importer = nullptr;
  std::vector<Edge> inputs;
  std::vector<Edge> controls;
  int32_t last_read = -1;  // the last of its outputs that is read; only AIR's reader notes it

  Attribute attribute(Bytes key) const;  // empty if absent
};

// The model's graph, or a function. A function's first nodes stand for its arguments.
struct Body {
  std::vector<NodeDef> nodes;
  std::unordered_map<Bytes, int32_t> numbers;
  size_t argument_count = 0;
  std::vector<std::pair<Bytes, Bytes>> result_names;  // with the tensor that each is
  std::vector<Edge> results;

  const NodeDef& operator[](Edge edge) const { return nodes[edge.node]; }
  // "name" or "name:index".
  Edge find(Bytes tensor) const;
};

struct Model {
  std::shared_ptr<const void> owner;  // of the bytes
  int64_t producer = 0;               // the version of the graph's format
  Body graph;
  std::unordered_map<Bytes, Body> functions;
};

Model parse_model(Bytes message);

// A GraphDef may be given as text, of which encode_text() gives the binary form.
bool is_text(Bytes bytes);
std::string encode_text(Bytes text);

// Unknown sizes are -1. Nothing if even the rank is unknown.
std::optional<Ints> parse_shape(Bytes message);

struct Constant {
  Weight values;  // a scalar, if it is one number that fills a large tensor
  Ints dims;
};
Constant parse_tensor(Bytes message, std::shared_ptr<const void> owner);

DType dtype_from(int64_t number);
// Of a name such as DT_FLOAT. 0 if there is none.
int64_t type_number(Bytes name);

}  // namespace omforge::tensorflow
