#include "driver/flags/option_rules.h"

#include "support/text.h"

namespace omforge {
namespace {

using Text = std::string_view;

struct Conflict {
  Text first;
  Text second;
  Code code = Code::bad_value;
};

constexpr Conflict conflicts[] = {
    {"singleop", "framework"},
    {"singleop", "insert_op_conf"},
    {"precision_mode", "precision_mode_v2", Code::precision_conflict},
    {"dynamic_batch_size", "dynamic_image_size", Code::gear_conflict},
    {"dynamic_batch_size", "dynamic_dims", Code::gear_conflict},
    {"dynamic_image_size", "dynamic_dims", Code::gear_conflict},
    {"input_hint_shape", "dynamic_batch_size"},
    {"input_hint_shape", "dynamic_image_size"},
    {"input_hint_shape", "dynamic_dims"},
    {"insert_op_conf", "dynamic_dims"},
};

// The first flag makes sense only with the second.
constexpr Conflict companions[] = {
    {"optypelist_for_implmode", "op_select_implmode"},
    {"dynamic_batch_size", "input_shape", Code::missing_path},
    {"dynamic_image_size", "input_shape", Code::missing_path},
    {"dynamic_dims", "input_shape", Code::missing_path},
    {"refit", "refit_model", Code::missing_flag},
    {"refit_model", "refit", Code::missing_flag},
    {"refit_weight", "refit", Code::missing_flag},
    {"shard", "batch", Code::missing_flag},
    {"batch_memory", "batch", Code::missing_flag},
};

constexpr Text split_by_semicolons =
    "input_shape|input_shape_range|out_nodes|output_type|input_fp16_nodes|dynamic_image_size|dynamic_dims";

constexpr Text not_in_mode_7 =
    "input_hint_shape|om|check_report|json|virtual_type|op_name_map|quant_dumpable|ac_parallel_enable|"
    "tiling_schedule_optimize|dump_mode|display_model_info|status_check|save_original_model|"
    "compress_weight_conf|enable_compress_weight|enable_attr_compression|h2d_overlapped_with_compute|"
    "cluster_config|hccl_sub_comm_config|input_shape_range|static_model_ops_lower_limit";

}  // namespace

void check_conflicts(const Options& options) {
  const Arguments& given = options.arguments;
  const auto refuse_if = [&](bool holds, Text first, Text second, Code code = Code::bad_value) {
    if (!holds || !given.has(first) || !given.has(second)) return;
    throw Error(code,
                fmt::format("--{}={} cannot go with --{}={}", first, given[first], second, given[second]),
                "leave one of them out");
  };
  for (const auto& [first, second, code] : conflicts) refuse_if(true, first, second, code);
  refuse_if(options.mode() != "0", "singleop", "mode");
  refuse_if(given["display_model_info"] == "1", "singleop", "display_model_info");
  refuse_if(options.mode() == "30" && given["display_model_info"] == "1", "mode", "display_model_info");
  refuse_if(options.mode() == "6", "mode", "framework", Code::needless_framework);
  refuse_if(given["enable_compress_weight"] == "true", "enable_compress_weight", "compress_weight_conf",
            Code::compression_conflict);
  refuse_if((given["deterministic"] == "0") != (given["deterministic_level"] == "0"), "deterministic",
            "deterministic_level");
  refuse_if(is_among(given["kernels"], "aicpu|none"), "refit", "kernels");
  refuse_if(given["emit"] == "air", "refit", "emit");
  for (const Text gears : {"dynamic_batch_size", "dynamic_image_size", "dynamic_dims"}) {
    refuse_if(true, gears, "refit", Code::unsupported_option);
    refuse_if(given["emit"] == "air", gears, "emit", Code::unsupported_option);
  }

  for (const auto& [flag, needed, code] : companions) {
    if (!given.has(flag) || given.has(needed)) continue;
    throw Error(code, fmt::format("--{} needs --{}", flag, needed),
                fmt::format("add --{}={}", needed, flag_named(needed).takes.shown));
  }
  const auto is_mixed = [&](Text flag) { return given[flag].find("mix") != Text::npos; };
  const bool may_be_mixed = is_mixed("precision_mode") || is_mixed("precision_mode_v2");
  if (given.has("modify_mixlist") && !may_be_mixed) {
    throw Error(Code::bad_value, "--modify_mixlist needs a mixed precision mode",
                "add --precision_mode_v2=mixed_float16");
  }
}

void check_mode(const Options& options) {
  const Arguments& given = options.arguments;
  const Text mode = options.mode();
  const auto refuse_if = [&](bool holds, Code code, Text what, std::string fix) {
    if (holds) throw Error(code, fmt::format("--mode={} {}", mode, what), std::move(fix));
  };
  refuse_if(mode == "1" && given["framework"] == "1", Code::bad_value, "cannot read an AIR file",
            "convert it first, and give the .om file without --framework");
  refuse_if(mode == "5" && given.has("om") && !given["om"].ends_with(".txt"), Code::bad_value,
            "needs a graph dump in --om", "name a ge_proto_*.txt file, or give --mode=1 for a model");
  refuse_if(mode == "30" && options.chip != nullptr && !options.chip->family->is_nano,
            Code::unsupported_option, "is only for the Ascend035 chips", "leave it out to get an .om file");
  refuse_if(is_among(mode, "7|30") && options.route != Route::vendor, Code::unsupported_option,
            "makes host code and AI Core kernels, which only the vendor's compiler can",
            "leave it out to get an .om file, or convert where the CANN toolkit is installed");
  if (mode != "7") return;
  for (const auto& [flag, value] : given.known) {
    refuse_if(is_among(flag->name, not_in_mode_7) && !value.empty(), Code::bad_value,
              fmt::format("cannot go with --{}", flag->name), "leave one of them out");
  }
}

void check_required(const Options& options) {
  const Arguments& given = options.arguments;
  const bool may_be_cut =
      !given.known.empty() && is_among(given.known.back().flag->name, split_by_semicolons);
  const Text quoting_advice = ". If it is there, a ; without quotes made the shell cut the line short";
  const auto need = [&](Text name, Code code, Text example) {
    if (given.has(name)) return;
    throw Error(code, fmt::format("--{} is missing", name),
                fmt::format("add it, as in --{}={}{}", name, example, may_be_cut ? quoting_advice : ""));
  };
  if (is_among(options.mode(), "1|5|6")) {
    need("om", Code::missing_path, "model.om");
    if (options.mode() != "6") need("json", Code::missing_path, "model.json");
    if (given["framework"] == "0" && given["dump_mode"] == "1")
      need("weight", Code::missing_weight, "model.caffemodel");
    return;
  }
  const bool has_model = !given.has("singleop");
  if (has_model) need("framework", Code::bad_framework, "5");
  if (given["framework"] == "0") need("weight", Code::missing_weight, "model.caffemodel");
  if (given["framework"] == "0" && given.has("refit"))
    need("refit_weight", Code::missing_weight, "old.caffemodel");
  need("soc_version", Code::missing_flag, "Ascend310B4");
  if (options.compiles()) need("output", Code::missing_flag, "model");
  if (has_model) need("model", Code::missing_flag, "model.onnx");
}

void warn_of_idle_flags(const Options& options, Messages& messages) {
  const Arguments& given = options.arguments;
  for (const Text flag : {"weight", "refit_weight"}) {
    if (given.has(flag) && given["framework"] != "0")
      messages.warn("--{} is only read for a Caffe model", flag);
  }
  if (given.has("shape_generalized_build_mode"))
    messages.warn("--shape_generalized_build_mode is deprecated");
  if (options.compiles_ourselves() && equal_ignoring_case(given["enable_attr_compression"], "true"))
    messages.warn("--enable_attr_compression only shortens the files of the vendor's compiler");
  if (options.compiles_ourselves() && given.has("enable_scope_fusion_passes"))
    messages.warn(
        "--enable_scope_fusion_passes is for the vendor's parser; omforge computes the scopes as written");
  if (given["is_input_adjust_hw_layout"].find("true") != Text::npos && !given.has("input_fp16_nodes"))
    messages.warn("--is_input_adjust_hw_layout does nothing without --input_fp16_nodes");
  if (given.has("auto_tune_mode"))
    messages.warn("--auto_tune_mode is deprecated, and today's atc refuses it");
  if (given["buffer_optimize"] == "l1_and_l2_optimize") {
    messages.warn("--buffer_optimize=l1_and_l2_optimize is deprecated, and today's atc refuses it");
  }
  if (given["cache_refit"] == "true" && !is_among(given["op_compiler_cache_mode"], "enable|force")) {
    messages.warn("--cache_refit does nothing without --op_compiler_cache_mode=enable");
  }
}

}  // namespace omforge
