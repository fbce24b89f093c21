#include <atomic>

#include "device/aicpu.h"
#include "device/library.h"
#include "driver/flags/aipp_config.h"
#include "driver/flags/custom_dtypes_file.h"
#include "driver/flags/memory_flags.h"
#include "driver/flags/type_flags.h"
#include "driver/fusion_result.h"
#include "driver/gear_union.h"
#include "driver/graph_dumps.h"
#include "driver/routes.h"
#include "driver/varying.h"
#include "om/model_name.h"
#include "om/model_text.h"
#include "ops/op.h"
#include "passes/clip_weights.h"
#include "passes/fuse.h"
#include "passes/gears.h"
#include "passes/ranges.h"
#include "plan/external.h"
#include "support/folders.h"
#include "support/heap.h"
#include "support/parallel.h"
#include "support/text.h"
#include "tensor/allowance.h"

namespace omforge {
namespace {

// For a model of fewer bytes, starting a thread takes longer than its chores would save.
constexpr int64_t worth_a_thread = 256 << 10;

std::optional<om::DeviceCode> device_code(const Options& options, const Graph& graph, MemoryPlan& plan) {
  if (options.route == Route::no_kernels) return std::nullopt;
  if (options.chip->family->custom_ai_cpu) return own_device_code(graph, plan);
  throw Error(Code::no_device_code, fmt::format("omforge's own kernels do not run on {}", options.chip->name),
              "convert where the vendor's compiler is installed, or give --kernels=none for a file that runs "
              "on the host");
}

// Protection leaves nothing to clip, but where the user's lists overrule it.
bool clips_weights(const Options& options) {
  const Arguments& given = options.arguments;
  return given["is_weight_clip"] != "0" &&
         (!options.auto_keep_dtype || given.has("customize_dtypes") || given.has("modify_mixlist"));
}

void refuse_flags_for_fixed_shapes(const Options& options) {
  for (const auto& [flag, value] : options.arguments.known) {
    const bool needs_fixed = flag->name.ends_with("adjust_hw_layout")
                                 ? value.find("true") != std::string::npos
                                 : flag->name == "external_weight" && options.has_external_weights();
    if (!needs_fixed) continue;
    throw Error(Code::unsupported_option,
                fmt::format("--{} needs fixed shapes without the vendor's compiler", flag->name),
                "leave it out, or give gears in place of ranges");
  }
}

// A graph that is ready to be planned, and what was found on the way.
struct Lowered {
  Imported model;
  PassContext context;
  om::Gears gears;
  bool varies = false;  // so only its precision is chosen
};

Lowered lower_model(const Source& source, const Options& options, std::span<const InputShape> shapes,
                    PassContext context, GraphDumps::Trail trail) {
  Imported model = log::stage("import", [&] { return source(shapes); });
  const Allowance allowance([&] { return model.files; });
  trail.imported(model.graph);
  warn_of_idle_entries(context.lists, model.graph, model.warnings);
  const Strings idle = customize_dtypes(model.graph, read_custom_dtypes(options.arguments), context.lists);
  if (!idle.empty())
    model.warnings.push_back("--customize_dtypes names what the model does not compute: " + join(idle, ", "));
  retype_ports(model.graph, options.port_types, model.warnings);
  trail.run("simplify", model.graph, simplify_passes(), context);
  if (!is_fixed(model.graph) && !try_to_fix_shapes(model.graph, options, context)) {
    refuse_flags_for_fixed_shapes(options);
    trail.run("lower", model.graph, varying_passes(), context);
    return {.model = std::move(model), .context = std::move(context), .varies = true};
  }
  trail.run("lower", model.graph, lower_passes(), context);
  lay_out_ports(model.graph, options.port_types);
  return {std::move(model), std::move(context)};
}

int64_t nodes_in(const Graph& graph) {
  int64_t count = 0;
  for_each_node(graph, [&](const Node&) { ++count; });
  return count;
}

Lowered lower_gears(const Source& source, const Options& options, const PassContext& context,
                    GraphDumps& dumps) {
  const auto shapes = options.fixed_shapes();
  std::vector<Lowered> gears(shapes.size());
  std::atomic<int64_t> node_count = 0;
  parallel_for(std::ssize(shapes), [&](int64_t gear, int) {
    try {
      gears[gear] = lower_model(source, options, shapes[gear], context, {dumps, gear});
    } catch (Error& error) {
      if (error.has_place()) error.within("gear " + join(options.gears.values[gear], ","));
      throw;
    }
    node_count += nodes_in(gears[gear].model.graph);
    if (node_count > most_tensors) {
      throw Error(Code::unsupported_option,
                  fmt::format("the gears have more than {} nodes together", most_tensors),
                  "give fewer gears");
    }
  });
  std::vector<Graph> branches;
  branches.reserve(gears.size());
  for (Lowered& gear : gears) branches.push_back(std::move(gear.model.graph));
  Lowered joined = std::move(gears.back());
  gears.pop_back();
  for (const Lowered& gear : gears) {
    add_missing(joined.model.warnings, gear.model.warnings);
    joined.context.fusions.add_counts(gear.context.fusions);
    add_missing(joined.context.wide_nodes, gear.context.wide_nodes);
    add_missing(joined.context.causes, gear.context.causes, &KeptWide::node);
  }
  joined.gears = options.gears;
  joined.model.graph = join_gears(std::move(branches), options.input_shapes, joined.gears);
  join_aipp_notes(joined.model.graph, options.input_format);
  return joined;
}

std::optional<Report> write_fixed(const std::filesystem::path& path, Graph graph, const Options& options,
                                  const om::ModelInfo& info, const om::WeightCheck& accept,
                                  const GraphDumps& dumps) {
  MemoryPlan plan = log::stage("plan", [&] { return plan_memory(graph, reuse_of(options.arguments)); });
  const int64_t weight_bytes = plan.weight_size();
  if (options.has_external_weights())
    move_weights_out(graph, plan, /*in_one_block=*/options.arguments["external_weight"] == "2");
  const auto code = log::stage("device", [&] { return device_code(options, graph, plan); });
  dumps.last(graph, plan);
  const auto written = om::write_om(path, graph, plan, info, code ? &*code : nullptr, accept);
  if (!written) return std::nullopt;
  std::vector<std::filesystem::path> files = written->weight_files;
  files.push_back(path);
  return Report{.files = std::move(files),
                .interface = written->interface,
                .memory = {{plan.weight_size() + (options.has_external_weights() ? weight_bytes : 0),
                            plan.memory_size}},
                .remains = std::make_shared<Graph>(std::move(graph))};
}

// Of the output, if the weights are narrowed.
int64_t likely_size(const Imported& model) {
  int64_t bytes = 0;
  for (const std::filesystem::path& file : model.files) bytes += size_of_file(file);
  return bytes < worth_a_thread ? 0 : bytes / 2 + std::ssize(device_library());
}

// Gives nothing if a weight that was taken on trust turns out not to fit float16.
std::optional<Report> attempt(const Options& options, const Source& source, const std::string& single_op,
                              bool read_all_weights, SpareFile& spare, Messages& messages) {
  PassContext settings = options.pass_context(read_all_weights);
  settings.lists = read_precision_lists(options.arguments);
  settings.small_channels = options.arguments["enable_small_channel"] == "1";
  const bool clips = clips_weights(options);
  const auto accept = [&](const Weight& weight, float peak) {
    if (read_all_weights || !weight.rounds_to_half()) return true;
    return (!settings.protect || suits_half(weight, peak)) && (!clips || peak <= half_max);
  };

  GraphDumps dumps(options);
  Lowered lowered = options.gears.values.empty()
                        ? lower_model(source, options, options.input_shapes, settings, {dumps, {}})
                        : lower_gears(source, options, settings, dumps);
  const PassContext& context = lowered.context;
  const std::filesystem::path path = lowered.varies ? varying_file_name(options) : options.output + ".om";
  refuse_to_replace(lowered.model.files, path);
  const om::ModelInfo info{om::model_name_of(options.output + ".om"),
                           std::string(options.chip->name),
                           std::string(recorded_name(options.framework())),
                           options.command,
                           options.input_format,
                           lowered.gears,
                           single_op,
                           &spare};
  const std::filesystem::path original = options.output + "_original.om";
  const bool saves_original = options.arguments["save_original_model"] == "true";
  if (saves_original)
    om::write_uncompiled(original, source(options.fixed_shapes().back()).graph, options.input_format);
  const Allowance allowance([&] { return lowered.model.files; });
  Graph& graph = lowered.model.graph;
  if (read_all_weights && clips) clip_weights(graph);
  std::optional<Report> report =
      lowered.varies
          ? write_varying(path, std::move(graph), context, reuse_of(options.arguments), info, accept)
          : write_fixed(path, std::move(graph), options, info, accept, dumps);
  if (!report) return std::nullopt;

  write_fusion_result(options.arguments, context.fusions);
  if (options.arguments["display_model_info"] == "1") messages.show(om::model_info(path));
  for (const std::string& warning : lowered.model.warnings) messages.warn("{}", warning);
  for (const std::string& node : context.wide_nodes) log::info("\"{}\" stays in float32", node);
  const bool has_code = options.route != Route::no_kernels;
  if (saves_original) report->files.insert(report->files.begin(), original);
  report->wide_nodes = std::ssize(context.wide_nodes);
  report->causes = context.causes;
  report->device_code = has_code ? "omforge's own kernels, on the chip's ARM core (AI CPU)"
                                 : "none; omtool runs this file on the host, and a device refuses to load it";
  report->slow_unasked = has_code && options.arguments["kernels"] != "aicpu";
  return report;
}

}  // namespace

Report compile_ourselves(const Options& options, Messages& messages, const std::string& single_op) {
  const std::vector<AippBlock> aipp = read_aipp_config(options);
  const Source file = log::stage("parse", [&] { return options.open(options.model_files()); });
  if (size_of_file(options.model) >= worth_a_thread) {
    warm_heap();
    parse_rules_in_background();
  }
  SpareFile spare(options.output + ".om");
  const Source source = [&](std::span<const InputShape> shapes) {
    Imported model = file(shapes);
    if (!options.has_external_weights()) spare.expect(likely_size(model));
    insert_aipp(model.graph, aipp, options.input_format);
    return model;
  };
  std::optional<Report> report =
      attempt(options, source, single_op, /*read_all_weights=*/false, spare, messages);
  if (!report) report = attempt(options, source, single_op, /*read_all_weights=*/true, spare, messages);
  report->remains = std::make_shared<std::pair<Source, std::shared_ptr<const void>>>(file, report->remains);
  return std::move(*report);
}

}  // namespace omforge
