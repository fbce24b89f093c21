#include "driver/flags/options.h"

#include <unistd.h>

#include <climits>

#include "device/vendor.h"
#include "driver/flags/flow_flags.h"
#include "driver/flags/fusion_flags.h"
#include "driver/flags/gear_flags.h"
#include "driver/flags/input_shape.h"
#include "driver/flags/memory_flags.h"
#include "driver/flags/option_rules.h"
#include "driver/flags/type_flags.h"
#include "driver/flags/value_rules.h"
#include "import/tensorflow/import.h"
#include "passes/gears.h"
#include "support/environment.h"
#include "support/mapped_file.h"
#include "support/text.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;
using Text = std::string_view;

void choose_route(Options& options) {
  const Arguments& given = options.arguments;
  if (const std::optional<Route> route = route_without_vendor(given)) {
    options.route = *route;
  } else {
    options.vendor_atc = given.has("vendor_atc") ? fs::absolute(given["vendor_atc"]) : find_vendor_atc();
    const bool insists = given["kernels"] == "vendor" || standing_in_for_vendor();
    options.route = options.vendor_atc || insists ? Route::vendor : Route::own_kernels;
  }
}

// The vendor's compiler may be newer than our tables, so it has the last word on what we do not know.
template <class Fault>
void leave_to_vendor(const Options& options, const Fault& fault, Messages& messages) {
  if (options.route != Route::vendor && options.route != Route::air) throw fault;
  messages.warn("{}, so it is left to the vendor's compiler; {}", fault.what(), fault.fix());
}

void check_unknown_words(const Options& options, Messages& messages) {
  for (const std::string& word : options.arguments.unknown) {
    if (word.starts_with('-')) leave_to_vendor(options, unknown_word(word), messages);
  }
  for (const std::string& name : options.arguments.unknown_raw) {
    const Error unknown(Code::unsupported_option, fmt::format("omforge has no raw option \"{}\"", name),
                        "remove it from the file, or add --raw_ge_options_ignore_unsupported");
    leave_to_vendor(options, unknown, messages);
  }
}

Error unknown_chip(Text value) {
  std::vector<Text> names;
  for (const Chip& chip : chips()) names.push_back(chip.name);
  const Text near = nearest(value, names);
  std::erase_if(names, [&](Text name) { return !equal_ignoring_case(name.substr(0, value.size()), value); });
  const std::string choice = !names.empty()  ? "choose one of " + join(names, ", ") + "; "
                             : !near.empty() ? fmt::format("did you mean --soc_version={}? Otherwise, ", near)
                                             : "";
  return {Code::bad_value, fmt::format("omforge knows no chip \"{}\"", value),
          choice + "\"npu-smi info\" on the device shows its name, to be written after \"Ascend\""};
}

void read_chip(Options& options, Messages& messages) {
  const Text name = options.arguments["soc_version"];
  options.chip = find_chip(name);
  if (options.chip != nullptr) {
    options.arguments.set("soc_version", std::string(options.chip->name));  // atc minds the case
  } else if (!name.empty() && options.route != Route::refit) {              // there the old file says
    leave_to_vendor(options, unknown_chip(name), messages);
  }
}

void read_output(Options& options) {
  const Text value = options.output = options.arguments["output"];
  if ((value.ends_with('/') || value.ends_with('\\')) && !options.arguments.has("singleop")) {
    throw Error(Code::output_is_folder, fmt::format("--output={} names a folder", value),
                fmt::format("add the file's name without .om, as in {}",
                            shell_word(fmt::format("--output={}model", value))));
  }
  if (value.size() >= PATH_MAX)
    throw Error(Code::path_too_long, "the path in --output is too long", "choose a shorter one");
}

void read_input_format(Options& options) {
  const Text value = options.arguments["input_format"];
  const Text framework = options.arguments["framework"];
  const Text choices = framework == "0"   ? "NCHW|ND"
                       : framework == "1" ? "NCHW|NHWC|ND|NCDHW|NDHWC|CHWN|NC1HWC0|NHWC1C0"
                       : framework == "3" ? "NHWC|NCHW|ND|NCDHW|NDHWC"
                                          : "NCHW|ND|NCDHW";
  if (framework == "3") options.input_format = Format::nhwc;
  if (value.empty() || options.arguments.has("singleop")) return;
  if (!is_among(value, choices)) {
    throw Error(framework == "1" ? Code::unknown_format : Code::bad_value,
                fmt::format("--input_format cannot be \"{}\"", value),
                "choose one of " + join(split(choices, '|'), ", "));
  }
  const Format format = find_format(value).value_or(Format::nd);
  options.input_format = is_blocked(format) ? Format::nd : format;
}

void read_input_shapes(Options& options) {
  Arguments& given = options.arguments;
  if (given.has("input_shape")) given.set("input_shape", without_slips(given["input_shape"]));
  const bool with_gears = has_gears(given);
  options.has_ranges =
      !with_gears && (has_free_sizes(given["input_shape"]) || given.has("input_shape_range"));
  if (options.has_ranges) {
    const Text flag = given.has("input_shape_range") ? "input_shape_range" : "input_shape";
    options.input_shapes = parse_input_ranges(flag, given[flag]);
    if (options.route != Route::air && options.route != Route::refit) return;
    throw Error(Code::unsupported_option, fmt::format("--{} has a size that is not fixed", flag),
                "give a fixed size there, since --emit=air and --refit take neither gears nor ranges");
  }
  options.input_shapes = parse_input_shapes(given["input_shape"], with_gears);
  if (with_gears) options.gears = parse_gears(given, options.input_shapes);
}

std::optional<Precision> precision_of(const Arguments& given) {
  const Text mode = given.has("precision_mode") ? given["precision_mode"] : given["precision_mode_v2"];
  if (mode.empty() || is_among(mode, "force_fp16|fp16")) return Precision::fp16;
  // Our kernels have a float32 form of every operator, so they need not narrow a product's inputs.
  if (is_among(mode, "must_keep_origin_dtype|origin|force_fp32|cube_fp16in_fp32out|allow_fp32_to_bf16"))
    return Precision::origin;
  if (mode == "allow_fp32_to_fp16") return Precision::cube;
  if (is_among(mode, "allow_mix_precision|allow_mix_precision_fp16|mixed_float16")) return Precision::mixed;
  return std::nullopt;
}

// The flag wins over the variable, but for --log=null while logs are being collected.
void read_log_level(Options& options, Messages& messages) {
  Arguments& given = options.arguments;
  if (given["log"] == "default") {
    messages.warn("--log=default is taken as no --log, since today's atc refuses it");
    given.erase("log");
  }
  const bool by_variable =
      !given.has("log") || (given["log"] == "null" && !environment("NPU_COLLECT_PATH").empty());
  constexpr Text numbers[] = {"0", "1", "2", "3"};
  constexpr Text names[] = {"debug", "info", "warning", "error"};
  const auto& levels = by_variable ? numbers : names;
  const Text level = by_variable ? environment("ASCEND_GLOBAL_LOG_LEVEL") : given["log"];
  options.log_level = static_cast<log::Level>(std::ranges::find(levels, level) - levels);
}

bool is_served(const Argument& argument, Route route) {
  const Flag& flag = *argument.flag;
  if (route == Route::refit && flag.changes_graph) return false;
  if (route == Route::vendor || !flag.needs_vendor(argument.value)) return true;
  if (route == Route::own_kernels || route == Route::no_kernels) return flag.built_in;
  if (route == Route::air) return flag.route == Flag::compiler;
  // A refit writes one file. It compares any other flag with those of the old file.
  constexpr Text beyond_refit = "mode|singleop|save_original_model|display_model_info|export_compile_stat";
  return !is_among(flag.name, beyond_refit);
}

// Nothing that should change the output is ignored.
void refuse_what_needs_vendor(const Options& options) {
  for (const Argument& argument : options.arguments.known) {
    if (is_served(argument, options.route)) continue;
    const Flag& flag = *argument.flag;
    const Text where = options.route == Route::air     ? "with --emit=air"
                       : options.route == Route::refit ? "with --refit"
                                                       : "without the vendor's compiler";
    const std::string values = join(split(flag.harmless, '|'), " or ");
    const std::string instead =
        values.empty() ? "leave it out" : fmt::format("give --{}={}", flag.name, values);
    throw Error(Code::unsupported_option, fmt::format("{} is not supported {}", argument.word(), where),
                instead + ", or convert with --kernels=vendor where the CANN toolkit is installed");
  }
}

void check_vendor_atc(const fs::path& atc) {
  if (access(atc.c_str(), X_OK) == 0 && !is_omforge(atc)) return;
  throw Error(Code::bad_value,
              fmt::format("--vendor_atc={} is {}", atc.string(),
                          is_omforge(atc) ? "omforge itself" : "not a program"),
              "name the atc in the CANN toolkit's bin folder");
}

}  // namespace

std::optional<Route> route_without_vendor(const Arguments& given) {
  if (given.has("refit")) return Route::refit;
  if (given["emit"] == "air") return Route::air;
  if (given["kernels"] == "aicpu") return Route::own_kernels;
  if (given["kernels"] == "none") return Route::no_kernels;
  return std::nullopt;
}

bool asks_to_verify(const Arguments& given) {
  if (given.has("verify")) return given["verify"] == "true";
  return given.has("verify_input") || given.has("verify_expected") || given.has("verify_limit");
}

const Argument* Options::needs_vendor_parser() const {
  for (const Argument& argument : arguments.known) {
    if (argument.flag->route == Flag::parser && argument.flag->needs_vendor(argument.value)) return &argument;
    if (argument.flag->name.starts_with("input_shape") && (has_ranges || !gears.values.empty()))
      return &argument;
  }
  return nullptr;
}

std::vector<std::vector<InputShape>> Options::fixed_shapes() const {
  if (gears.values.empty()) return {input_shapes};
  std::vector<std::vector<InputShape>> shapes;
  shapes.reserve(gears.values.size());
  for (const Ints& gear : gears.values) shapes.push_back(shapes_of_gear(input_shapes, gears.kind, gear));
  return shapes;
}

Framework Options::framework() const { return framework_numbered(arguments["framework"]); }

ModelFiles Options::model_files() const {
  return {framework(),
          model,
          arguments["weight"],
          arguments["op_name_map"],
          items_of(arguments, "out_nodes"),
          read_custom_operators(arguments)};
}

PassContext Options::pass_context(bool read_all_weights) const {
  PassContext context{chip != nullptr ? chip->family : nullptr, precision.value_or(Precision::origin),
                      auto_keep_dtype, read_all_weights, !compiles_ourselves()};
  context.order = order_of(arguments);
  context.fusions = read_fusions(arguments);
  context.flow = read_flow_settings(arguments);
  return context;
}

Options parse_options(Arguments arguments, std::string command, Messages& messages) {
  Options options{.arguments = std::move(arguments), .command = std::move(command)};
  forgive_slips(options.arguments, messages);
  check_values(options.arguments);
  options.model = options.arguments["model"];
  options.precision = precision_of(options.arguments);
  options.auto_keep_dtype = options.arguments["auto_keep_dtype"] != "0";
  choose_route(options);
  check_unknown_words(options, messages);
  check_conflicts(options);
  refuse_what_needs_vendor(options);
  read_chip(options, messages);
  check_mode(options);
  read_output(options);
  read_input_format(options);
  read_input_shapes(options);
  if (options.compiles_ourselves()) options.port_types = read_port_types(options.arguments);
  check_optimization_switch(options.arguments);
  read_log_level(options, messages);
  check_required(options);
  warn_of_idle_flags(options, messages);
  return options;
}

void check_files(const Options& options) {
  for (const auto& [flag, path] : options.arguments.known) {
    if (path.empty() || (flag->takes.kind != Takes::file && flag->takes.kind != Takes::config)) continue;
    try {
      MappedFile::open(path);
    } catch (const Error& error) {
      if (flag->name == "model") refuse_saved_model(path);
      const bool is_barred = flag->name == "singleop" && fs::exists(path);
      throw Error(is_barred ? Code::unreadable_single_ops : flag->takes.code,
                  fmt::format("{} (--{})", error.what(), flag->name), error.fix());
    }
  }
  if (options.arguments.has("vendor_atc")) check_vendor_atc(options.arguments["vendor_atc"]);
}

}  // namespace omforge
