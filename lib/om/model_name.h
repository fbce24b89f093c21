// What a model is called inside its file.
#pragma once

#include <filesystem>

#include "support/text.h"
#include "support/utf8.h"

namespace omforge::om {

// The runtime refuses a file that holds a name which is not UTF-8, whatever the file is called by then.
inline std::string model_name_of(const std::filesystem::path& file) {
  const std::string stem = file.stem();
  return is_utf8(stem) ? stem : printable(stem);
}

}  // namespace omforge::om
