#include "driver/flags/value_rules.h"

#include <set>

#include "driver/flags/type_flags.h"
#include "support/number.h"
#include "support/text.h"

namespace omforge {
namespace {

using Text = std::string_view;

// A Chinese keyboard gives these for the marks that split shapes.
std::string with_narrow_marks(Text text) {
  constexpr std::pair<Text, Text> marks[] = {{"，", ","}, {"；", ";"}, {"：", ":"},
                                             {"～", "~"}, {"“", ""},   {"”", ""}};
  std::string result(text);
  for (const auto& [wide, narrow] : marks) {
    for (size_t at = 0; (at = result.find(wide, at)) != Text::npos;) result.replace(at, wide.size(), narrow);
  }
  return result;
}

// The word after a flag that we do not know may be its value, and stays with it.
void drop_idle_words(Arguments& given, Messages& messages) {
  std::vector<std::string> kept;
  for (auto word = given.unknown.begin(); word != given.unknown.end(); ++word) {
    const bool may_be_value = !kept.empty() && kept.back() == word[-1] && kept.back().starts_with('-') &&
                              kept.back().find('=') == Text::npos;
    if (word->starts_with("--head_stream=")) {
      messages.warn("--head_stream was removed from atc, and is ignored");
    } else if (word->starts_with('-') || may_be_value) {
      kept.push_back(*word);
    } else {
      messages.warn("\"{}\" belongs to no flag and is ignored; put quotes around a value with blanks in it",
                    *word);
    }
  }
  given.unknown = std::move(kept);
}

bool is_count(Text text) { return number_in<uint32_t>(trim(text)).has_value(); }
bool are_counts(Text text, char separator) { return std::ranges::all_of(split(text, separator), is_count); }

bool is_stream_mode(Text text) {
  const std::vector<Text> parts = split(text, ':');
  const int count = number_in<int>(parts.back()).value_or(0);
  return text == "cv" ||
         (parts.size() == 2 && is_among(parts[0], "LoadBalance|MainStream") && count >= 1 && count <= 64);
}

struct Grammar {
  Text flag;
  bool (*holds)(Text);
  Text wanted;
};

constexpr Grammar grammars[] = {
    {"enable_small_channel", [](Text text) { return is_among(text, "0|1"); }, "0 or 1"},
    {"aicore_num", [](Text text) { return split(text, '|').size() <= 2 && are_counts(text, '|'); },
     "a number, or those of cube and vector cores, as in '8|16'"},
    {"multi_stream_parallel_mode", is_stream_mode, "cv, LoadBalance:N or MainStream:N, with N from 1 to 64"},
    {"static_model_ops_lower_limit", [](Text text) { return text == "-1" || is_count(text); },
     "a number of -1 or more"},
    {"h2d_overlapped_with_compute", [](Text text) { return are_counts(text, ','); },
     "0, 1 or a list such as 44,64,68"},
    {"verify_limit", [](Text text) { return number_in<double>(text) >= 0; },
     "a relative error, such as 0.01"},
};

void check_hint_shapes(const Arguments& given) {
  std::set<Text> seen;
  const Strings items = items_of(given, "input_hint_shape");
  for (const Text item : items) {
    const Text index = trim(item.substr(0, item.find(':')));
    const Text sizes = trim(item.substr(item.find(':') + 1));
    const bool in_brackets = sizes.starts_with('[') && sizes.ends_with(']');
    const Text inside = in_brackets ? trim(sizes.substr(1, sizes.size() - 2)) : "";
    if (is_count(index) && seen.insert(index).second && in_brackets &&
        (inside.empty() || are_counts(inside, ',')))
      continue;
    throw Error(Code::dim_not_a_number, fmt::format("--input_hint_shape cannot have the item \"{}\"", item),
                "give each input's index once, with its sizes, as in --input_hint_shape='0:[1,3];1:[]'");
  }
}

}  // namespace

void forgive_slips(Arguments& given, Messages& messages) {
  drop_idle_words(given, messages);
  for (auto& [flag, value] : given.known) {
    if (flag->name.starts_with("input_shape") || flag->name.starts_with("dynamic_"))
      value = with_narrow_marks(value);
    if (flag->name == "enable_small_channel" && is_among(value, "true|false"))
      value = value == "true" ? "1" : "0";
  }
}

void check_values(const Arguments& given) {
  for (const auto& [flag, holds, wanted] : grammars) {
    if (!given.has(flag) || holds(given[flag])) continue;
    throw Error(Code::bad_value, fmt::format("--{} cannot be \"{}\"", flag, given[flag]),
                fmt::format("give {}", wanted));
  }
  check_hint_shapes(given);
  booleans_of(given, "is_input_adjust_hw_layout");
  booleans_of(given, "is_output_adjust_hw_layout");
}

std::vector<bool> booleans_of(const Arguments& given, Text flag) {
  std::vector<bool> values;
  if (!given.has(flag)) return values;
  for (const Text word : split(given[flag], ',')) {
    if (!is_among(trim(word), "true|false")) {
      throw Error(Code::not_true_or_false, fmt::format("--{} cannot have the word \"{}\"", flag, word),
                  fmt::format("write true or false for each, as in --{}=true,false", flag));
    }
    values.push_back(trim(word) == "true");
  }
  return values;
}

}  // namespace omforge
