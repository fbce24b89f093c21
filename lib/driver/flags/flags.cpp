#include "driver/flags/flags.h"

#include <algorithm>

namespace omforge {
namespace {

using enum Flag::Route;

constexpr Takes text(std::string_view shown) { return {Takes::text, shown}; }
constexpr Takes one_of(std::string_view choices, Code code = Code::bad_value) {
  return {Takes::choice, choices, code};
}

constexpr Takes zero_or_one = one_of("0|1", Code::not_zero_or_one);
constexpr Takes true_or_false = one_of("true|false", Code::not_true_or_false);
constexpr Takes boolean{Takes::boolean, "", Code::bad_parameter};
constexpr Takes arrays{Takes::arrays, "A.npy,B.npy"};
constexpr Takes file{Takes::file, "FILE", Code::unreadable_file};
constexpr Takes config{Takes::config, "FILE", Code::unreadable_file};
constexpr Takes data{Takes::data, "PATH"};
constexpr Takes destination{Takes::destination, "PATH"};

constexpr Flag built_in(Flag flag) {
  flag.built_in = true;
  return flag;
}

constexpr Flag aside(Flag flag) {
  flag.aside = true;
  return flag;
}

constexpr Flag changes_graph(Flag flag) {
  flag.changes_graph = true;
  return flag;
}

// clang-format off
constexpr Flag all_flags[] = {
    // What to convert
    {"model", file, any, "The model to convert"},
    {"weight", file, any, "A Caffe model's weights"},
    {"framework", one_of("0|1|3|5", Code::bad_framework), any,
     "The model's format: Caffe, MindSpore AIR, TensorFlow or ONNX"},
    {"output", destination, any, "Where to write; .om is added"},
    {"soc_version", text("CHIP"), any, "The chip, such as Ascend310B4"},
    built_in({"mode", one_of("0|1|3|5|6|7|30"), parser,
              "Convert; to JSON; only check; dump to JSON; describe. 7 (.om2) and 30 need the vendor's compiler",
              "0"}),
    built_in({"singleop", {Takes::config, "FILE", Code::bad_single_op_path}, parser,
              "Single operators to compile, into the folder --output"}),
    built_in({"om", file, parser, "The file that modes 1, 5 and 6 read"}),
    built_in({"json", destination, parser, "The file that modes 1 and 5 write"}),
    built_in({"dump_mode", zero_or_one, parser, "In mode 1, include inferred shapes", "0"}),
    built_in({"op_name_map", config, compiler, "Operator types for a Caffe model's layer types"}),
    built_in({"enable_scope_fusion_passes", text("NAMES"), parser, "Further fusions of TensorFlow scopes"}),
    built_in({"raw_ge_options", config, parser, "Options of the graph engine, as JSON"}),
    {"raw_ge_options_ignore_unsupported", boolean, any, "Skip raw options that the engine lacks"},

    // Inputs and outputs
    {"input_shape", text("SHAPES"), any, "The inputs' sizes, such as 'image:1,3,224,224;mask:1,77'"},
    {"input_format", text("FORMAT"), any, "How the inputs are labelled, such as NCHW or ND; no data is moved"},
    built_in({"input_shape_range", text("RANGES"), any,
              "The sizes that inputs may have, such as 'x:[1~8,3]'"}),
    {"input_hint_shape", text("SHAPES"), recorded, "Likely sizes of inputs that vary, such as '0:[1,3]'"},
    {"dynamic_batch_size", text("SIZES"), any, "Batch sizes to choose from at run time, such as 1,2,4"},
    {"dynamic_image_size", text("SIZES"), any, "Image sizes to choose from, such as '224,224;448,448'"},
    {"dynamic_dims", text("SIZES"), any, "Values to choose from for every -1 in --input_shape"},
    built_in({"out_nodes", text("NODES"), compiler,
              "Outputs in place of the model's, such as 'conv:0;pool:0'"}),
    built_in({"output_type", text("TYPES"), parser, "The outputs' type, such as FP16 or 'conv:0:FP16'"}),
    built_in({"input_fp16_nodes", text("NAMES"), parser, "Inputs that take float16"}),
    built_in({"is_input_adjust_hw_layout", text("LIST"), parser, "Which of those are in NC1HWC0", "false"}),
    built_in({"is_output_adjust_hw_layout", text("LIST"), parser,
              "Which outputs are float16 in NC1HWC0", "false"}),
    built_in({"insert_op_conf", config, parser, "Image preprocessing (AIPP) to build in"}),

    // Precision
    {"precision_mode",
     one_of("force_fp16|must_keep_origin_dtype|force_fp32|cube_fp16in_fp32out|allow_fp32_to_fp16|"
            "allow_fp32_to_bf16|allow_mix_precision|allow_mix_precision_fp16|allow_mix_precision_bf16"),
     compiler, "The types to compute in",
     "force_fp16|must_keep_origin_dtype|force_fp32|cube_fp16in_fp32out|allow_fp32_to_fp16|"
     "allow_fp32_to_bf16|allow_mix_precision|allow_mix_precision_fp16"},
    {"precision_mode_v2",
     one_of("fp16|origin|cube_fp16in_fp32out|mixed_float16|mixed_bfloat16|cube_hif8|mixed_hif8"),
     compiler, "The same, under newer names", "fp16|origin|cube_fp16in_fp32out|mixed_float16"},
    built_in({"keep_dtype", {Takes::config, "FILE", Code::bad_value}, compiler,
              "Nodes that keep their types"}),
    built_in({"modify_mixlist", config, compiler, "Changes to the lists of a mixed precision mode"}),
    built_in({"customize_dtypes", config, compiler, "Types for chosen nodes"}),
    built_in({"is_weight_clip", zero_or_one, compiler,
              "Clamp weights to the range of a narrower type", "1"}),
    {"compression_optimize_conf", config, parser, "Quantisation after training"},
    {"op_precision_mode", config, recorded, "Speed or precision, by operator"},
    {"op_select_implmode",
     one_of("high_performance|high_precision|high_performance_for_all|high_precision_for_all"),
     recorded, "Which kernels to prefer"},
    {"optypelist_for_implmode", text("TYPES"), recorded, "The operators that this preference is for"},
    {"allow_hf32", true_or_false, recorded, "Let matrix units shorten float32"},
    {"deterministic", zero_or_one, recorded, "The same result on every run"},
    {"deterministic_level", one_of("0|1|2|3"), recorded, "How strictly"},

    // The graph
    built_in({"fusion_switch_file", config, compiler, "Fusions to turn on or off"}),
    built_in({"optimization_switch", text("SWITCHES"), compiler,
              "Passes to turn on or off, such as 'Pass:off'"}),
    built_in({"oo_level", one_of("O1|O3"), compiler, "How much to optimise; O1 turns fusions off", "O3"}),
    {"oo_constant_folding", one_of("true|false"), compiler, "Fold constants", "true"},
    {"oo_dead_code_elimination", one_of("true|false"), compiler, "Remove dead code", "true"},
    built_in({"topo_sorting_mode", one_of("0|1|2|3"), compiler,
              "The order of the operators, in place of the one that needs least memory", "1"}),
    built_in({"disable_reuse_memory", zero_or_one, compiler, "Give each tensor its own memory", "0"}),
    {"enable_small_channel", text("0|1"), any, "Denser layouts for up to four channels"},

    // What is written
    built_in({"external_weight", one_of("0|1|2", Code::not_zero_or_one), compiler,
              "Weights in the file; in weight/, a file each; in weight/, one file", "0"}),
    built_in({"save_original_model", true_or_false, compiler,
              "Also write the uncompiled graph, as _original.om", "false"}),
    built_in({"display_model_info", zero_or_one, compiler, "Describe the file", "0"}),
    built_in({"export_compile_stat", one_of("0|1|2"), compiler,
              "When to write fusion_result.json; 0 is never", "0|1"}),
    {"check_report", destination, any, "Where to report operators that fail; by default check_result.json"},
    {"enable_attr_compression", {Takes::choice, "true|false", Code::not_true_or_false, true}, recorded,
     "Shorten attributes' names in the file"},
    {"host_env_os", one_of("linux|minios"), recorded,
     "The system that packed host libraries are for; it names a file whose shapes vary"},
    {"host_env_cpu", one_of("x86_64|aarch64|arm64|arm"), recorded,
     "The processor that they are for; it names that file too"},
    aside({"log", one_of("null|error|warning|info|debug|default", Code::bad_log_level), any,
           "What to log; omforge logs on standard error"}),

    // The kernel compiler and the device
    aside({"op_compiler_cache_mode", one_of("disable|enable|force"), recorded,
           "Use the compile cache; force compiles afresh and stores the result"}),
    {"op_compiler_cache_dir", destination, recorded,
     "The cache's folder; by default ASCEND_CACHE_PATH, else ~/atc_data"},
    {"buffer_optimize", one_of("l2_optimize|l1_optimize|l1_and_l2_optimize|off_optimize"), recorded,
     "Which on-chip buffer to plan for"},
    {"enable_compress_weight", true_or_false, recorded, "Compress all weights"},
    {"compress_weight_conf", config, recorded, "Nodes whose weights to compress"},
    {"sparsity", zero_or_one, recorded, "Use structured sparsity"},
    {"core_type", one_of("AiCore|VectorCore"), recorded, "The kind of core"},
    {"aicore_num", text("N"), recorded, "How many cores"},
    {"virtual_type", one_of("0|1"), recorded, "For a virtual device"},
    {"device_id", text("N"), recorded, "The device to tune on"},
    {"enable_single_stream", true_or_false, recorded, "Run on one stream"},
    {"multi_stream_parallel_mode", text("MODE"), recorded, "How to spread work over streams"},
    {"ac_parallel_enable", zero_or_one, recorded, "Run AI CPU and AI Core side by side"},
    {"h2d_overlapped_with_compute", text("LIST"), recorded, "Copy inputs while computing"},
    {"tiling_schedule_optimize", zero_or_one, recorded, "Compute tilings on the device"},
    {"atomic_clean_policy", zero_or_one, recorded, "Clear accumulators together or one by one"},
    {"jit_compile", one_of("0|1|2"), recorded, "Compile kernels, or take prebuilt ones"},
    {"static_model_ops_lower_limit", text("N"), recorded, "The smallest static part of a dynamic graph"},
    {"status_check", zero_or_one, recorded, "Detect overflow"},
    {"quant_dumpable", zero_or_one, recorded, "Keep quantised operators' data for dumps"},
    {"op_debug_level", one_of("0|1|2|3|4"), recorded, "Keep or instrument the kernels' files"},
    {"op_debug_config", data, recorded, "The same, in detail"},
    {"debug_dir", destination, recorded, "Where those files go"},
    {"mdl_bank_path", data, recorded, "Tuning results for graphs"},
    {"op_bank_path", data, recorded, "Tuning results for operators"},
    {"cluster_config", data, recorded, "The devices of a distributed model"},
    {"hccl_sub_comm_config", data, recorded, "Their communication groups"},
    {"build_config", text("COMMAND"), recorded, "How mode 7 builds its library; omforge never runs it"},
    {"auto_tune_mode", one_of("RL|GA|RL,GA|GA,RL"), recorded, "Deprecated: tune while compiling"},
    {"shape_generalized_build_mode", one_of("shape_precise|shape_generalized"), recorded,
     "Deprecated: compile for any shape"},
    {"cal_conf", config, recorded, "Deprecated: calibration"},
    {"target", text("NAME"), recorded, "Deprecated: the kind of board"},
    {"help", boolean, any, "Print this help"},

    {"kernels", one_of("auto|vendor|aicpu|none"), ours,
     "Where device code comes from; auto is the vendor's compiler if it is installed, else aicpu"},
    aside({"vendor_atc", file, ours, "The vendor's compiler to use"}),
    {"handover", one_of("auto|source|air"), ours, "What to give it: your model, or our simplified graph"},
    aside({"emit", one_of("om|air"), ours,
           "With air, write an .air file for the vendor's compiler, and stop"}),
    {"refit", file, ours, "A file by the vendor's compiler, to put the weights of --model into"},
    {"refit_model", file, ours, "The model that this file was made from"},
    {"refit_weight", file, ours, "That model's weights, for Caffe"},
    aside({"cache_refit", boolean, ours, "Let the cache serve a network whose weights alone have changed"}),
    {"auto_keep_dtype", one_of("1|0"), ours, "Keep in float32 the nodes that float16 would break"},
    changes_graph({"rules", config, ours, "Your own rewrites, and what custom operators stand for"}),
    changes_graph({"flow_attrs", config, ours,
                   "Queue depths and policies for the graph, its nodes and tensors, as JSON"}),
    {"depfile", destination, ours, "Write the files that the output depends on, for Make and Ninja"},
    {"summary", destination, ours, "Write the run's figures as JSON; for a batch, a line for each job"},
    {"batch", config, ours, "Run a file of atc's command lines, but for those that are up to date"},
    aside({"jobs", text("N"), ours,
           "A batch's jobs at once, or one conversion's threads; by default, one for each core"}),
    {"shard", text("K/N"), ours, "Run only a batch's Kth job and every Nth after it"},
    {"batch_memory", text("MIB"), ours, "The memory for a batch's jobs; by default, 80% of what is available"},
    aside({"verify", boolean, ours,
           "Compare the result with the model on the host; on a mismatch, fail and write no .om"}),
    aside({"verify_input", arrays, ours, "Verify on these inputs, not on seeded ones"}),
    aside({"verify_expected", arrays, ours,
           "Another runtime's outputs for those inputs, to compare with too"}),
    aside({"verify_limit", text("ERROR"), ours,
           "Verify, and allow this relative error, not the one that the types account for"}),
    {"report", destination, ours,
     "Write a page about the result; for a name that ends in .dot or .gv, a Graphviz graph"},
    {"version", boolean, ours, "Print the version"},
    {"help_markdown", boolean, ours, "Print this help as a page of the manual"},
};
// clang-format on

}  // namespace

bool is_among(std::string_view word, std::string_view choices) {
  for (size_t start = 0; start <= choices.size();) {
    const size_t end = std::min(choices.find('|', start), choices.size());
    if (choices.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
}

bool Flag::needs_vendor(std::string_view value) const {
  return (route == compiler || route == parser) && !value.empty() && !is_among(value, harmless);
}

std::span<const Flag> flags() { return all_flags; }

const Flag& flag_named(std::string_view name) {
  const Flag* flag = std::ranges::find(all_flags, name, &Flag::name);
  ensure(flag != std::end(all_flags), name);
  return *flag;
}

}  // namespace omforge
