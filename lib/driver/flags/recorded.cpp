#include "driver/flags/recorded.h"

#include <algorithm>

#include "support/text.h"

namespace omforge {
namespace {

// Not the dash in "model - Copy.onnx", nor that in "net -v2.onnx".
bool starts_flag(std::string_view word) {
  if (!word.starts_with('-')) return false;
  const bool is_named = std::ranges::count(flags(), word.substr(1), &Flag::name) > 0;
  return is_named || (word.starts_with("--") ? word.size() > 2 : word.find('=') != std::string_view::npos);
}

}  // namespace

// The command has lost its quotes, so a value runs on until the next flag.
Arguments recorded_flags(std::string_view command) try {
  std::vector<std::string> words;
  for (const std::string_view word : split(trim(command), ' ')) {
    const bool in_value =
        words.size() > 1 && (!words.back().starts_with('-') || words.back().find('=') != std::string::npos);
    if (in_value && !starts_flag(word))
      words.back() += fmt::format(" {}", word);
    else
      words.emplace_back(word);
  }
  for (std::string& word : words) word = std::string(trim(word));
  Arguments arguments = read_arguments(words);
  arguments.unknown.clear();
  return arguments;
} catch (const Error&) {
  return {};
}

}  // namespace omforge
