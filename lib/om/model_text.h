// What atc's modes 1, 5 and 6 make of a stored model.
#pragma once

#include <filesystem>
#include <string>

#include "ir/graph.h"
#include "support/process.h"

namespace omforge::om {

// The graph of an .om file as JSON, without weights and sizes.
void om_json(const std::filesystem::path& path, const TextSink& sink);
// The same for a ge_proto_*.txt dump.
void dump_json(const std::filesystem::path& path, const TextSink& sink);
// A graph that is not compiled yet, with the type and shape of each tensor.
void graph_json(const Graph& graph, const std::string& name, Format input_format, const TextSink& sink);

// The lines of --mode=6 and --display_model_info.
std::string model_info(const std::filesystem::path& path);

}  // namespace omforge::om
