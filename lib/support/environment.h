// Environment variables. One that is empty counts as unset.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "support/text.h"

namespace omforge {

inline std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// The entries of a list such as PATH.
inline std::vector<std::filesystem::path> environment_paths(const char* name) {
  std::vector<std::filesystem::path> paths;
  for (const std::string_view entry : split(environment(name), ':')) {
    if (!entry.empty()) paths.emplace_back(entry);
  }
  return paths;
}

}  // namespace omforge
