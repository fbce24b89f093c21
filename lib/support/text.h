// Small helpers for text that people read or type.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace omforge {

// Names come from untrusted files, so control codes are spelt out before they reach a terminal.
std::string printable(std::string_view text);

// One word for a POSIX shell, quoted only if it has to be.
std::string shell_word(std::string_view text);

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string lower_case(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  for (const std::string_view other : words) {
    if (other == word) return true;
  }
  return false;
}

// The candidate nearest to a mistyped word, or nothing if none is near.
std::string_view nearest(std::string_view word, const std::vector<std::string_view>& candidates);

// "48.9 MiB".
std::string human_bytes(int64_t bytes);

template <class Range, class Show>
std::string join(const Range& items, std::string_view separator, const Show& show) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += show(item);
    first = false;
  }
  return text;
}

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return fmt::format("{}", item); });
}

}  // namespace omforge
