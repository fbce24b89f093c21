#include "driver/handover/vendor_command.h"

#include "support/config_file.h"
#include "support/text.h"

namespace omforge {
namespace fs = std::filesystem;

bool can_be_listed(std::string_view node) {
  return !node.empty() && node == trim(node) && node == printable(node) && !node.starts_with("OpType::");
}

VendorCommand::VendorCommand(const Arguments& given) : arguments_(given) {
  std::erase_if(arguments_.known, [](const Argument& argument) {
    return argument.flag->route == Flag::ours || argument.flag->name == "help";
  });
}

void VendorCommand::use_air(const fs::path& file) {
  arguments_.set("model", file);
  arguments_.set("framework", "1");
  for (const char* flag : {"weight", "input_shape", "out_nodes", "op_name_map"}) arguments_.erase(flag);
}

void VendorCommand::keep_types(std::span<const std::string> nodes, const fs::path& list, Messages& messages) {
  if (nodes.empty()) return;
  std::vector<std::string> lines;
  if (arguments_.has("keep_dtype")) lines = config_lines(arguments_["keep_dtype"]);
  const auto users = std::ssize(lines);
  for (const std::string& node : nodes) {
    log::info("\"{}\" stays in float32", node);
    if (!can_be_listed(node)) {
      messages.warn("float16 could break the node \"{}\", but --keep_dtype cannot hold that name; rename it",
                    node);
    } else if (std::count(lines.begin(), lines.begin() + users, node) == 0) {
      lines.push_back(node);
    }
  }
  write_config(list, lines);
  arguments_.set("keep_dtype", list);
}

void VendorCommand::clean_configs(const fs::path& folder) {
  for (auto& [flag, path] : arguments_.known) {
    if (flag->takes.kind != Takes::config || path.empty() || !has_windows_marks(path)) continue;
    const fs::path copy = folder / flag->name / fs::path(path).filename();
    write_config(copy, config_lines(path));
    path = copy;
  }
}

void VendorCommand::make_paths_absolute() {
  for (auto& [flag, path] : arguments_.known) {
    if (flag->takes.is_path() && !path.empty()) path = fs::absolute(path);
  }
  for (std::string& word : arguments_.unknown) {
    const std::string_view path = path_in_unknown_word(word);
    if (!path.empty()) word = word.substr(0, word.size() - path.size()) + fs::absolute(path).string();
  }
}

std::vector<std::string> VendorCommand::words() const {
  std::vector<std::string> words;
  words.reserve(arguments_.known.size() + arguments_.unknown.size());
  for (const Argument& argument : arguments_.known) words.push_back(argument.word());
  words.insert(words.end(), arguments_.unknown.begin(), arguments_.unknown.end());
  return words;
}

std::vector<Argument> side_destinations(const Arguments& given) {
  std::vector<Argument> found;
  for (const Argument& argument : given.known) {
    const Flag& flag = *argument.flag;
    if (flag.takes.kind != Takes::destination || flag.route == Flag::ours || argument.value.empty()) continue;
    if (!is_among(flag.name, "output|op_compiler_cache_dir")) found.push_back(argument);
  }
  return found;
}

// A bare word such as "1" or "on" is taken as it stands, even if a file has that name.
std::string_view path_in_unknown_word(std::string_view word) {
  const std::string_view value = word.starts_with('-') ? word.substr(word.find('=') + 1) : word;
  std::error_code absent;
  return value.find_first_of("./") != std::string_view::npos && fs::exists(value, absent) ? value : "";
}

}  // namespace omforge
