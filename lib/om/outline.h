// What an .om file says of itself as a whole.
#pragma once

#include "om/model_file.h"
#include "om/records.h"

namespace omforge::om {

struct Outline {
  Attrs attrs;  // the model's, such as soc_version and memory_size
  Interface interface;
  bool dynamic = false;
};

// Parsing the graph takes longer than copying the file, so this does without where the file records its
// ports.
Outline read_outline(const std::filesystem::path& path);

}  // namespace omforge::om
