#include "driver/flags/raw_options.h"

#include <map>

#include "driver/flags/json_file.h"
#include "support/text.h"

namespace omforge {
namespace {

using Text = std::string_view;
using Json = nlohmann::json;

// The options that have their flag's name, bare or after "ge." or "ge.exec.".
constexpr Text bare_names =
    "input_format|input_shape|input_shape_range|op_name_map|target|check_report|is_input_adjust_hw_layout|"
    "is_output_adjust_hw_layout|enable_scope_fusion_passes|keep_dtype|compress_weight_conf|op_debug_config|"
    "ac_parallel_enable|log|dump_mode";
constexpr Text engine_names =
    "virtual_type|op_compiler_cache_dir|op_compiler_cache_mode|mdl_bank_path|op_bank_path|display_model_info|"
    "deterministic|tiling_schedule_optimize|status_check|shape_generalized_build_mode|host_env_os|host_env_"
    "cpu|"
    "quant_dumpable|is_weight_clip|cluster_config|hccl_sub_comm_config|jit_compile";
constexpr Text exec_names =
    "op_precision_mode|precision_mode|precision_mode_v2|modify_mixlist|allow_hf32|static_model_ops_lower_"
    "limit";

constexpr std::pair<Text, Text> other_names[] = {
    {"ge.aicoreNum", "aicore_num"},
    {"ge.autoMultistreamParallelMode", "multi_stream_parallel_mode"},
    {"ge.autoTuneMode", "auto_tune_mode"},
    {"ge.bufferOptimize", "buffer_optimize"},
    {"ge.buildConfig", "build_config"},
    {"ge.calibrationConfFile", "cal_conf"},
    {"ge.compressionOptimizeConf", "compression_optimize_conf"},
    {"ge.customizeDtypes", "customize_dtypes"},
    {"ge.debugDir", "debug_dir"},
    {"ge.deterministicLevel", "deterministic_level"},
    {"ge.dynamicBatchSize", "dynamic_batch_size"},
    {"ge.dynamicDims", "dynamic_dims"},
    {"ge.dynamicImageSize", "dynamic_image_size"},
    {"ge.enableAttrCompression", "enable_attr_compression"},
    {"ge.enableCompressWeight", "enable_compress_weight"},
    {"ge.enableSingleStream", "enable_single_stream"},
    {"ge.enableSmallChannel", "enable_small_channel"},
    {"ge.enableSparseMatrixWeight", "sparsity"},
    {"ge.engineType", "core_type"},
    {"ge.exec.atomicCleanPolicy", "atomic_clean_policy"},
    {"ge.exec.disableReuseMemory", "disable_reuse_memory"},
    {"ge.exec.tuneDeviceIds", "device_id"},
    {"ge.exportCompileStat", "export_compile_stat"},
    {"ge.externalWeight", "external_weight"},
    {"ge.frameworkType", "framework"},
    {"ge.fusionSwitchFile", "fusion_switch_file"},
    {"ge.INPUT_NODES_SET_FP16", "input_fp16_nodes"},
    {"ge.inputHintShape", "input_hint_shape"},
    {"ge.inputShape", "input_shape"},
    {"ge.insertOpFile", "insert_op_conf"},
    {"ge.oo.constantFolding", "oo_constant_folding"},
    {"ge.oo.deadCodeElimination", "oo_dead_code_elimination"},
    {"ge.oo.level", "oo_level"},
    {"ge.opDebugLevel", "op_debug_level"},
    {"ge.opSelectImplmode", "op_select_implmode"},
    {"ge.optimizationSwitch", "optimization_switch"},
    {"ge.optypelistForImplmode", "optypelist_for_implmode"},
    {"ge.outputDatatype", "output_type"},
    {"ge.outputNodeName", "out_nodes"},
    {"ge.saveOriginalModel", "save_original_model"},
    {"ge.socVersion", "soc_version"},
    {"ge.topoSortingMode", "topo_sorting_mode"},
};

// Empty if there is none.
Text flag_for(Text option) {
  const std::pair<Text, Text> families[] = {
      {"", bare_names}, {"ge.", engine_names}, {"ge.exec.", exec_names}};
  for (const auto& [prefix, names] : families) {
    if (option.starts_with(prefix) && is_among(option.substr(prefix.size()), names))
      return option.substr(prefix.size());
  }
  const auto* found = std::ranges::find(other_names, option, &std::pair<Text, Text>::first);
  return found != std::end(other_names) ? found->second : "";
}

std::map<std::string, std::string> options_in(const std::filesystem::path& path) {
  const auto refuse = [&](Text why) {
    throw Error(
        Code::bad_json, fmt::format("cannot read \"{}\" (--raw_ge_options): {}", path.string(), why),
        R"(write JSON such as {"compile options": {"graph": {"ge.exec.precision_mode": "force_fp32"}}})");
  };
  std::map<std::string, std::string> options;
  try {
    const Json levels = read_json(path).at("compile options");
    if (!levels.is_object()) refuse("\"compile options\" is not an object");
    for (const auto& [level, unused] : levels.items()) {
      if (!is_among(level, "global|session|graph"))
        refuse(fmt::format("\"{}\" is none of global, session and graph", level));
    }
    // merge() keeps what is there, so the level that wins comes first.
    for (const char* level : {"graph", "session", "global"})
      options.merge(levels.value(level, decltype(options){}));
  } catch (const Json::exception& error) {
    refuse(error.what());
  }
  return options;
}

}  // namespace

std::vector<std::string> add_raw_options(Arguments& given) {
  std::vector<std::string> words;
  if (!given.has("raw_ge_options")) return words;
  for (const auto& [option, value] : options_in(given["raw_ge_options"])) {
    const Text flag = flag_for(option);
    if (flag.empty()) {
      if (given["raw_ge_options_ignore_unsupported"] != "true") given.unknown_raw.push_back(option);
      continue;
    }
    try {
      const std::string word = fmt::format("--{}={}", flag, value);
      const Argument argument = read_arguments({&word, 1}).known.front();
      if (given.has(flag)) continue;
      if (is_among(flag, "framework|soc_version"))
        throw Error(Code::bad_value, "it cannot be set here",
                    "put " + shell_word(word) + " on the command line");
      given.set(flag, argument.value);
      words.push_back(word);
    } catch (Error& error) {
      error.locate(option + " in --raw_ge_options");
      throw;
    }
  }
  return words;
}

}  // namespace omforge
