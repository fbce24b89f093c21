// ONNX's messages, read in place. Everything here points into the mapped file; no tensor is copied or
// touched.
#pragma once

#include <array>
#include <optional>

#include "import/inputs.h"
#include "import/limits.h"

namespace omforge::onnx {

using Bytes = std::string_view;

struct TensorProto {
  Bytes name;
  int64_t type = 0;
  Ints dims;
  Bytes message;  // for the rarer ways to hold the values
  std::optional<Bytes> raw_data;
  std::map<Bytes, Bytes> external;  // location, offset, length

  // Of a sparse tensor, whose other members describe the list of its values.
  struct Sparse {
    Ints dims;
    Bytes indices;  // a TensorProto
  };
  std::optional<Sparse> sparse;

  static TensorProto parse(Bytes message);
  static TensorProto parse_sparse(Bytes message);

  // The values from the typed lists, as the bytes of `dtype`. A packed list of floats is left where it is.
  Bytes listed_values(DType dtype, std::string& storage) const;
};

struct GraphProto;

struct AttributeProto {
  Bytes name;
  Bytes reference;  // in a function: the attribute of the call that gives the value
  int64_t i = 0;
  float f = 0;
  bool is_integer = false;  // by its declared type, since i may be 0
  Bytes s;
  Bytes t;  // a TensorProto
  Bytes sparse_tensor;
  std::shared_ptr<const GraphProto> g;
  Ints ints;
  Floats floats;
  std::vector<Bytes> strings;
};

struct NodeProto {
  Bytes name;
  Bytes op_type;
  Bytes domain;
  Bytes overload;
  std::vector<Bytes> inputs;  // an absent optional one is empty
  std::vector<Bytes> outputs;
  std::vector<AttributeProto> attributes;
  std::vector<Bytes> captures;  // the outer tensors that its subgraphs read
};

struct ValueInfoProto {
  Bytes name;
  int64_t type = 0;  // 0 if it is not a tensor
  std::optional<Dims> dims;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

struct FunctionProto {
  using Key = std::array<Bytes, 3>;  // domain, name, overload

  int64_t opset = 0;
  GraphProto body;
  std::vector<AttributeProto> defaults;
};

struct ModelProto {
  int64_t opset = 0;  // of the default domain
  std::optional<GraphProto> graph;
  std::map<FunctionProto::Key, FunctionProto> functions;
};

// Throws Code::unloadable_model, with the reason alone, if these are not the bytes of a model.
ModelProto parse_model(Bytes message);

// As the vendor names the nodes, since applications see the names of the last ones.
std::vector<std::string> node_names(const GraphProto& graph, Bytes prefix);

bool is_default_domain(Bytes domain);
DType dtype_from(int64_t onnx_type);

}  // namespace omforge::onnx
