// ONNX's messages, read in place. Everything here points into the mapped file; no tensor is copied or
// touched.
#pragma once

#include <optional>

#include "import/inputs.h"

namespace omforge::onnx {

using Bytes = std::string_view;

struct TensorProto {
  Bytes name;
  int64_t type = 0;
  Ints dims;
  Bytes message;  // for the rarer ways to hold the values
  std::optional<Bytes> raw_data;
  std::map<Bytes, Bytes> external;  // location, offset, length

  static TensorProto parse(Bytes message);

  // The values from the typed lists, as the bytes of `dtype`. A packed list of floats is left where it is.
  Bytes listed_values(DType dtype, std::string& storage) const;
};

struct AttributeProto {
  Bytes name;
  int64_t i = 0;
  float f = 0;
  Bytes s;
  Bytes t;  // a TensorProto
  Ints ints;
  Floats floats;
  std::vector<Bytes> strings;
};

struct NodeProto {
  Bytes name;
  Bytes op_type;
  Bytes domain;
  std::vector<Bytes> inputs;  // an absent optional one is empty
  std::vector<Bytes> outputs;
  std::vector<AttributeProto> attributes;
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

struct ModelProto {
  int64_t opset = 0;  // of the default domain
  std::optional<GraphProto> graph;
};

// Throws Code::unloadable_model, with the reason alone, if these are not the bytes of a model.
ModelProto parse_model(Bytes message);

bool is_default_domain(Bytes domain);
DType dtype_from(int64_t onnx_type);

}  // namespace omforge::onnx
