// Random numbers. A file gives the same results for the same inputs, so the application must feed them.
#pragma once

#include "import/inputs.h"
#include "import/onnx/wire.h"

namespace omforge::onnx {

bool draws_numbers(const NodeProto& node);

// The graph with an input in place of each such node whose result `shapes` names. Nothing if it names none.
std::optional<GraphProto> with_noise_fed(const GraphProto& graph, std::span<const InputShape> shapes);

}  // namespace omforge::onnx
