// What every front end gives: a parsed model, from which graphs can be made.
#pragma once

#include <filesystem>

#include "import/inputs.h"
#include "ir/graph.h"

namespace omforge {

// Where the vendor's parser would refuse a model, or read it otherwise than its framework does.
struct Departure {
  std::string what;             // continues "the vendor's parser ..."
  bool changes_result = false;  // otherwise the parser fails, which at least is noticed
};

struct Imported {
  Graph graph;
  std::vector<std::filesystem::path> files;  // that it was read from
  Strings warnings;
  std::vector<Departure> departures;  // most of ONNX's are found apart, even if it cannot be imported
};

// Makes a graph for any input shapes, on several threads at once. Shapes are inferred and constants folded on
// the way; nothing else is rewritten. Weights stay in the files.
using Source = std::function<Imported(std::span<const InputShape>)>;

}  // namespace omforge
