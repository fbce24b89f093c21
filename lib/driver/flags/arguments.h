// A command line as flags and values, in any of the spellings that atc takes.
#pragma once

#include <vector>

#include "driver/flags/flags.h"

namespace omforge {

// A fault for which atc also prints a line on standard error.
struct SyntaxError : Error {
  SyntaxError(Error error, std::string line) : Error(std::move(error)), complaint(std::move(line)) {}

  std::string complaint;
};

struct Argument {
  const Flag* flag;
  std::string value;

  std::string word() const { return fmt::format("--{}={}", flag->name, value); }
};

struct Arguments {
  std::vector<Argument> known;           // each flag once, with its last value
  std::vector<std::string> unknown;      // the other words, as they were typed
  std::vector<std::string> unknown_raw;  // the options in --raw_ge_options that stand for no flag

  // Empty if the flag was not given. A boolean's value is "true" or "false".
  std::string_view operator[](std::string_view name) const;
  bool has(std::string_view name) const { return !(*this)[name].empty(); }
  void set(std::string_view name, std::string value);
  void erase(std::string_view name);
};

// Checks each value that has a fixed list. Stops after a request for help.
Arguments read_arguments(std::span<const std::string> words);
// The same, but a faulty flag is left out and the first fault noted.
Arguments read_arguments(std::span<const std::string> words, std::exception_ptr& fault);

// What is wrong with one of the unknown words.
SyntaxError unknown_word(std::string_view word);

// Splits text into words by a shell's rules for quotes, backslashes and comments. Nothing is expanded.
std::vector<std::string> split_words(std::string_view text);

}  // namespace omforge
