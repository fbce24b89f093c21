// New weights in a file that the vendor's compiler made, keeping its kernels, tasks and memory plan.
#pragma once

#include <filesystem>
#include <string_view>

#include "ir/graph.h"
#include "om/model_file.h"

namespace omforge {

struct Refitted {
  int64_t changed_constants = 0;
};

// `old_source` is the model that `old_file` was made from. Both graphs are as imported: no pass has run.
// Writes `output` whole, or throws Code::cannot_refit, naming the node, and writes nothing.
Refitted refit(const om::ModelFile& old_file, const Graph& old_source, const Graph& new_source,
               const std::filesystem::path& output, std::string_view command);

}  // namespace omforge
