// JSON files that users write.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>

#include "driver/flags/arguments.h"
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

// Gives any fault in a flag's value or file the flag's name, and an example to follow.
template <class Read>
void reading(const Arguments& given, std::string_view flag, std::string_view example, const Read& read) {
  const auto refuse = [&](std::string_view reason) {
    throw Error(Code::bad_value, fmt::format("cannot use --{}={}: {}", flag, given[flag], reason),
                fmt::format("write {}", example));
  };
  try {
    if (given.has(flag)) read();
  } catch (const nlohmann::json::exception& error) {
    refuse(error.what());
  } catch (const Error& error) {
    refuse(error.what());
  }
}

inline const nlohmann::json::object_t& members_of(const nlohmann::json& json, std::string_view name) {
  if (!json.is_object()) fail(Code::bad_value, "{} is not an object", name);
  return json.get_ref<const nlohmann::json::object_t&>();
}

}  // namespace omforge
