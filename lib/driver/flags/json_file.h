// JSON files that users write.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/config_file.h"

namespace omforge {

inline bool nests_within(const nlohmann::json& value, int levels) {
  const auto fits = [&](const nlohmann::json& item) { return nests_within(item, levels - 1); };
  return !value.is_structured() || (levels > 0 && std::all_of(value.begin(), value.end(), fits));
}

// Faults of the text are thrown as the library's exceptions, for the caller to word. Parsing takes no stack,
// but copying or printing a value would.
inline nlohmann::json read_json(const std::filesystem::path& path) {
  nlohmann::json root = nlohmann::json::parse(config_text(path));
  if (nests_within(root, 64)) return root;
  throw nlohmann::json::out_of_range::create(408, "it is nested more than 64 deep", nullptr);
}

}  // namespace omforge
