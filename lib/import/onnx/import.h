// Reading an ONNX model into a graph.
#pragma once

#include <filesystem>

#include "import/inputs.h"
#include "ir/graph.h"

namespace omforge {

struct Imported {
  Graph graph;
  std::vector<std::filesystem::path> files;  // that it was read from
};

// Shapes are inferred and constants folded on the way; nothing else is rewritten. Weights stay in the files.
Imported import_onnx(const std::filesystem::path& path, std::span<const InputShape> shapes);

// The operators that can be imported, in order. Those of other domains are named as in "com.microsoft.Gelu".
std::vector<std::string> onnx_operators();

}  // namespace omforge
