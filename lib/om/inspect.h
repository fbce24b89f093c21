// Describes an .om file of any maker, for people and for scripts.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "om/model_file.h"
#include "om/records.h"

namespace omforge::om {

// The model attribute that marks a refitted file. It holds the command.
inline constexpr std::string_view refit_command_attr = "omforge_refit_cmdline";

// Parses only what the two below need, which is a small part of the graph.
ModelFile open_to_inspect(const std::filesystem::path& path);

// Both give the same facts and end with a newline. They throw Code::unloadable_model at damaged records.
std::string inspect_text(const ModelFile& file);
std::string inspect_json(const ModelFile& file);

nlohmann::ordered_json to_json(const std::vector<PortRecord>& ports);

}  // namespace omforge::om
