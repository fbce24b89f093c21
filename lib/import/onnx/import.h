// Reading an ONNX model into a graph.
#pragma once

#include <filesystem>

#include "import/inputs.h"
#include "ir/graph.h"

namespace omforge {

struct Imported {
  Graph graph;
  std::vector<std::filesystem::path> files;  // that it was read from
  Strings warnings;
};

// A parsed model, from which a graph can be made for any input shapes, on several threads at once.
using Source = std::function<Imported(std::span<const InputShape>)>;

// Shapes are inferred and constants folded on the way; nothing else is rewritten. Weights stay in the files.
// Any `outputs`, each a tensor's name or "node:index", take the place of the model's.
Source open_onnx(const std::filesystem::path& path, std::span<const std::string> outputs = {});

inline Imported import_onnx(const std::filesystem::path& path, std::span<const InputShape> shapes) {
  return open_onnx(path)(shapes);
}

// The operators that can be imported, in order. Those of other domains are named as in "com.microsoft.Gelu".
std::vector<std::string> onnx_operators();

}  // namespace omforge
