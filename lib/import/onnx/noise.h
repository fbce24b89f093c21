// Random numbers. A file gives the same results for the same inputs, so the application must feed them.
#pragma once

#include <list>

#include "import/inputs.h"
#include "import/onnx/wire.h"

namespace omforge::onnx {

bool draws_numbers(const NodeProto& node);
std::string shape_to_feed(const NodeProto& node);  // its item of --input_shape

// A graph in which such nodes only pass on further inputs.
struct FedGraph {
  GraphProto proto;
  std::list<std::string> names;  // of those inputs: `fed_prefix`, then the name of the node's result
};
inline constexpr Bytes fed_prefix = "omforge feeds ";  // also those nodes' domain
extern const struct Importer fed_noise;

// For the nodes whose results `shapes` names. Nothing if it names none.
std::optional<FedGraph> with_noise_fed(const GraphProto& graph, std::span<const InputShape> shapes);

}  // namespace omforge::onnx
