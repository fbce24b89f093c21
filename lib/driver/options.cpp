#include "driver/options.h"

#include <climits>

#include "driver/input_shape.h"
#include "support/error.h"
#include "support/text.h"

namespace omforge {
namespace {

using Text = std::string_view;

void set_framework(Options&, Text value) {
  if (value == "5") return;
  const std::string fix = "give --framework=5 and an ONNX model";
  if (value == "0" || value == "1" || value == "3") {
    throw Error(Code::unsupported_option, "Caffe, MindSpore and TensorFlow models are not supported", fix);
  }
  throw Error(Code::bad_framework, fmt::format("there is no --framework={}", value), fix);
}

void set_output(Options& options, Text value) {
  if (value.ends_with('/') || value.ends_with('\\')) {
    throw Error(Code::output_is_folder, fmt::format("--output={} names a folder", value),
                fmt::format("add the file's name without .om, as in {}",
                            shell_word(fmt::format("--output={}model", value))));
  }
  if (value.size() >= PATH_MAX)
    throw Error(Code::path_too_long, "the path in --output is too long", "choose a shorter one");
  options.output = value;
}

void set_chip(Options& options, Text value) {
  options.chip = find_chip(value);
  if (options.chip != nullptr || value.empty()) return;
  std::vector<Text> names;
  for (const Chip& chip : chips()) names.push_back(chip.name);
  const Text near = nearest(value, names);
  std::erase_if(names, [&](Text name) { return !equal_ignoring_case(name.substr(0, value.size()), value); });
  const std::string choice = !names.empty()  ? "choose one of " + join(names, ", ") + "; "
                             : !near.empty() ? fmt::format("did you mean --soc_version={}? Otherwise, ", near)
                                             : "";
  throw Error(Code::bad_value, fmt::format("there is no chip \"{}\"", value),
              choice + "\"npu-smi info\" on the device shows its name, to be written after \"Ascend\"");
}

void set_log(Options& options, Text value) {
  constexpr Text levels[] = {"debug", "info", "warning", "error", "null"};
  options.log_level = static_cast<log::Level>(std::ranges::find(levels, value) - levels);
}

void set_kernels(Options& options, Text value) {
  options.kernels = value == "none" ? Kernels::none : value == "aicpu" ? Kernels::aicpu : Kernels::automatic;
}

constexpr Flag all_flags[] = {
    {"model", "FILE", "The model to convert", [](Options& o, Text v) { o.model = v; }},
    {"framework", "5", "The model's format: 5 is ONNX", set_framework},
    {"output", "PATH", "Where to write; .om is added", set_output},
    {"soc_version", "CHIP", "The chip, such as Ascend310B4", set_chip},
    {"input_shape", "SHAPES", "The inputs' sizes, such as 'image:1,3,224,224;mask:1,77'",
     [](Options& o, Text v) { o.input_shapes = parse_input_shapes(v); }},
    {"input_format", "NCHW|ND|NCDHW", "How the inputs are labelled; no data is moved",
     [](Options& o, Text v) { o.input_format = *find_format(v); }},
    {"precision_mode_v2", "fp16|origin", "Compute in float16, or in the model's own types",
     [](Options& o, Text v) { o.precision = v == "origin" ? Precision::origin : Precision::fp16; }},
    {"auto_keep_dtype", "1|0", "Keep in float32 the nodes that float16 would break",
     [](Options& o, Text v) { o.auto_keep_dtype = v == "1"; }},
    {"kernels", "auto|aicpu|none", "Where the device code comes from", set_kernels},
    {"log", "null|error|warning|info|debug", "What to log on standard error", set_log},
};

void check_choice(const Flag& flag, Text value) {
  const std::vector<Text> choices = split(flag.values, '|');
  if (choices.size() == 1 || std::ranges::find(choices, value) != choices.end()) return;
  throw Error(flag.name == "log" ? Code::bad_log_level : Code::bad_value,
              fmt::format("--{} cannot be \"{}\"", flag.name, value), "choose one of " + join(choices, ", "));
}

void check_required(const Options& options) {
  const auto need = [](bool given, Code code, Text name, Text example) {
    if (!given)
      throw Error(code, fmt::format("--{} is missing", name),
                  fmt::format("add it, as in --{}={}", name, example));
  };
  need(std::ranges::count(options.arguments, "framework", &Argument::name) > 0, Code::bad_framework,
       "framework", "5");
  need(options.chip != nullptr, Code::missing_flag, "soc_version", "Ascend310B4");
  need(!options.output.empty(), Code::missing_flag, "output", "model");
  need(!options.model.empty(), Code::missing_flag, "model", "model.onnx");
}

}  // namespace

std::span<const Flag> flags() { return all_flags; }

Options parse_options(std::vector<Argument> arguments, std::string command) {
  Options options{.arguments = std::move(arguments), .command = std::move(command)};
  for (const auto& [name, value] : options.arguments) {
    const Flag* flag = std::ranges::find(all_flags, name, &Flag::name);
    if (flag == std::end(all_flags)) fail(Code::bad_value, "there is no flag --{}", name);
    check_choice(*flag, value);
    flag->apply(options, value);
  }
  check_required(options);
  return options;
}

}  // namespace omforge
