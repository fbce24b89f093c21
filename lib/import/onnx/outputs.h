// --out_nodes: other outputs in place of the model's. What only the old ones needed is then never imported.
#pragma once

#include "import/onnx/wire.h"

namespace omforge::onnx {

// Each item is a tensor's name, or "node:index".
void replace_outputs(GraphProto& graph, std::span<const std::string> items);

}  // namespace omforge::onnx
