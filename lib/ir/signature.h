// What an operator takes and gives, and the values of its attributes.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "tensor/tensor.h"

namespace omforge {

using Strings = std::vector<std::string>;
using AttrValue = std::variant<int64_t, float, bool, DType, std::string, Ints, Strings>;

struct Attr {
  std::string_view name;
  AttrValue value;
};

using Attrs = std::vector<Attr>;

struct Port {
  // The numbers are the vendor's. A repeated port is the last on its side.
  enum Count { required, optional, repeated };

  std::string_view name;
  Count count = required;
};

struct Signature {
  std::string_view name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Attrs attrs;  // with their defaults, which also give their types

  // Reads "Name(x, bias?, more*) -> (y) strides=[] groups=1". The text must outlive the result.
  static Signature parse(std::string_view text);
};

}  // namespace omforge
