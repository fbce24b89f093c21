// Writing an AIR file: a graph that is not yet compiled, as "atc --framework=1" reads it.
#pragma once

#include <filesystem>

#include "om/writer.h"

namespace omforge::om {

// The vendor's compiler names each output after the op that gives it. Passes may have replaced that op, so
// this gives the source's names back, where one name can serve.
void restore_output_names(Graph& graph);

// Which node has an operator or attribute of our own, that the vendor's compiler would not understand.
// Empty if none has.
std::string air_obstacle(const Graph& graph);

// The graph must have no layouts. A large model's weights go to air_weight/<stem>/ beside the file.
Written write_air(const std::filesystem::path& path, const Graph& graph, Format input_format);

}  // namespace omforge::om
