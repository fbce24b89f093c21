// Reading a node's attributes.
#pragma once

#include "import/onnx/wire.h"

namespace omforge::onnx {

// Scripts that write nodes by hand mix up 1, 1.0 and [1], so a number is read whichever way it is stored.
class Attributes {
 public:
  explicit Attributes(const NodeProto& proto) : proto_(proto) {}

  const NodeProto& proto() const { return proto_; }

  const AttributeProto* attribute(Bytes name) const;  // null if absent
  bool has(Bytes name) const { return attribute(name) != nullptr; }
  int64_t integer(Bytes name, int64_t otherwise) const;
  int64_t integer(Bytes name) const;  // required
  bool flag(Bytes name, bool otherwise = false) const { return integer(name, otherwise ? 1 : 0) != 0; }
  float real(Bytes name, float otherwise) const;
  std::string text(Bytes name, Bytes otherwise) const;
  Ints integers(Bytes name, Ints otherwise = {}) const;

  // A window's `pads`, in the vendor's order: before and after each axis.
  Ints window_pads(size_t axes) const;

 protected:
  const NodeProto& proto_;
};

}  // namespace omforge::onnx
