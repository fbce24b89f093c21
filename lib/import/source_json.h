// A source model's own messages as JSON, for --mode=1. Nothing is imported, so any operator will do.
#pragma once

#include <string>

#include "import/framework.h"
#include "support/process.h"

namespace omforge {

// For Caffe, `path` is the prototxt.
void source_json(Framework framework, const std::filesystem::path& path, const TextSink& sink);

}  // namespace omforge
