// What the importers of the domain com.microsoft share.
#pragma once

#include "import/onnx/node.h"

namespace omforge::onnx {

constexpr Importer microsoft(Bytes op_type, Values (*import)(SourceNode&)) {
  return {.op_type = op_type, .import = import, .domain = "com.microsoft"};
}

// The first result of an operator of the default domain.
inline Term standard(SourceNode& n, Bytes op_type, Values inputs,
                     std::vector<AttributeProto> attributes = {}) {
  return n.term(n.import_as(op_type, std::move(inputs), std::move(attributes))[0]);
}

inline Term plus_optional(Term x, Value* term) { return term != nullptr ? x + term : x; }

}  // namespace omforge::onnx
