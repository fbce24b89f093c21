// The command line as one value. One table drives parsing, checking and the help.
#pragma once

#include <filesystem>

#include "import/inputs.h"
#include "passes/passes.h"
#include "support/log.h"

namespace omforge {

enum class Kernels { automatic, aicpu, none };

// A flag as the user gave it, without its dashes.
struct Argument {
  std::string name;
  std::string value;
};

struct Options {
  std::filesystem::path model;
  std::string output;  // without ".om"
  const Chip* chip = nullptr;
  std::vector<InputShape> input_shapes;
  Format input_format = Format::nchw;
  Precision precision = Precision::fp16;
  bool auto_keep_dtype = true;
  Kernels kernels = Kernels::automatic;
  log::Level log_level = log::Level::off;

  std::vector<Argument> arguments;
  std::string command;  // recorded in the file
};

struct Flag {
  std::string_view name;
  std::string_view values;  // for the help. With a | in it, the only values that the flag takes
  std::string_view help;
  void (*apply)(Options&, std::string_view value);
};

std::span<const Flag> flags();

// Checks every value, but touches no file. The last value of a repeated flag wins.
Options parse_options(std::vector<Argument> arguments, std::string command);

}  // namespace omforge
