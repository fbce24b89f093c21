#include "driver/flags/arguments.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "support/text.h"

namespace omforge {
namespace {

using Text = std::string_view;

bool is_flag(Text word) { return word.size() > 1 && word.starts_with('-'); }

std::string name_in(Text word) {
  std::string name(word.substr(0, word.find('=')).substr(word.starts_with("--") ? 2 : 1));
  std::ranges::replace(name, '-', '_');
  return name == "h" ? "help" : name;
}

// The flags that a name may mean. Ours come last, so that adding one never breaks a script's abbreviation.
std::vector<const Flag*> meanings(Text name) {
  std::vector<const Flag*> of_atc;
  std::vector<const Flag*> of_ours;
  for (const Flag& flag : flags()) {
    if (flag.name == name) return {&flag};
    if (!name.empty() && flag.name.starts_with(name))
      (flag.route == Flag::ours ? of_ours : of_atc).push_back(&flag);
  }
  return of_atc.empty() ? of_ours : of_atc;
}

std::string checked_value(const Flag& flag, Text value) {
  const Takes& takes = flag.takes;
  const auto refusal = [&](Code code, Text choices) {
    const std::vector<Text> words = split(choices, '|');
    const Text near = value.size() > 3 ? nearest(value, words) : "";
    const std::string guess =
        near.empty() ? "" : fmt::format("did you mean --{}={}? Otherwise, ", flag.name, near);
    return Error(code, fmt::format("--{} cannot be \"{}\"", flag.name, value),
                 guess + "choose one of " + join(words, ", "));
  };
  if (takes.kind == Takes::boolean) {
    if (is_among(lower_case(value), "1|t|true|y|yes")) return "true";
    if (is_among(lower_case(value), "0|f|false|n|no")) return "false";
    throw refusal(takes.code, "true|false");
  }
  if (takes.kind == Takes::choice && !is_among(takes.any_case ? lower_case(value) : value, takes.shown)) {
    const bool is_no_number = flag.name == "mode" && value.find_first_not_of("0123456789") != Text::npos;
    throw refusal(is_no_number ? Code::bad_parameter : takes.code, takes.shown);
  }
  return std::string(value);
}

// Moves on to the next word, if that is the value.
Text take_value(const Flag& flag, std::span<const std::string> words, size_t& place) {
  const Text word = words[place];
  if (const size_t equals = word.find('='); equals != Text::npos) return word.substr(equals + 1);
  if (flag.takes.kind == Takes::boolean) return "true";
  if (++place < words.size()) return words[place];
  throw SyntaxError({Code::bad_value, fmt::format("{} needs a value", word)},
                    fmt::format("flag '{}' is missing its argument", word));
}

auto named(Text name) {
  return [name](const Argument& argument) { return argument.flag->name == name; };
}

}  // namespace

Text Arguments::operator[](Text name) const {
  const auto found = std::ranges::find_if(known, named(name));
  return found == known.end() ? Text{} : found->value;
}

void Arguments::set(Text name, std::string value) {
  const auto found = std::ranges::find_if(known, named(name));
  (found == known.end() ? known.emplace_back(Argument{&flag_named(name)}) : *found).value = std::move(value);
}

void Arguments::erase(Text name) { std::erase_if(known, named(name)); }

Arguments read_arguments(std::span<const std::string> words, std::exception_ptr& fault) {
  Arguments arguments;
  for (size_t i = 0; i < words.size() && arguments["help"] != "true"; ++i) {
    const auto found = is_flag(words[i]) ? meanings(name_in(words[i])) : std::vector<const Flag*>{};
    if (found.size() != 1) {
      arguments.unknown.push_back(words[i]);
      continue;
    }
    const Flag& flag = *found.front();
    try {
      arguments.set(flag.name, checked_value(flag, take_value(flag, words, i)));
    } catch (const Error&) {
      if (!fault) fault = std::current_exception();
    }
  }
  return arguments;
}

Arguments read_arguments(std::span<const std::string> words) {
  std::exception_ptr fault;
  Arguments arguments = read_arguments(words, fault);
  if (fault) std::rethrow_exception(fault);
  return arguments;
}

SyntaxError unknown_word(Text word) {
  if (!is_flag(word)) {
    return {{Code::bad_value, fmt::format("\"{}\" belongs to no flag", word),
             "put quotes around a value with blanks in it"},
            fmt::format("Non-option parameter: {}", word)};
  }
  const std::string name = name_in(word);
  std::string guesses = join(meanings(name), " or --", [](const Flag* flag) { return flag->name; });
  if (guesses.empty()) {
    std::vector<Text> names;
    for (const Flag& flag : flags()) names.push_back(flag.name);
    guesses = nearest(name, names);
  }
  return {{Code::bad_value, fmt::format("omforge has no flag --{}", name),
           guesses.empty() ? "" : fmt::format("did you mean --{}?", guesses)},
          fmt::format("unknown command line flag '{}'", name)};
}

std::vector<std::string> split_words(Text text) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      in_word = false;
      continue;
    }
    if (!in_word && letter == '#') break;
    if (!std::exchange(in_word, true)) words.emplace_back();
    const bool escapes = letter == '\\' && i + 1 < text.size() &&
                         (quote == 0 || (quote == '"' && Text("\"\\$`").find(text[i + 1]) != Text::npos));
    if (escapes) {
      words.back() += text[++i];
    } else if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0) throw Error(Code::bad_value, fmt::format("a quote is left open in: {}", text), "close it");
  return words;
}

}  // namespace omforge
