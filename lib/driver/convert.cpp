#include "driver/convert.h"

#include "device/aicpu.h"
#include "import/onnx/import.h"
#include "passes/ranges.h"

namespace omforge {
namespace {

void refuse_to_replace_source(const std::filesystem::path& output, const Imported& model) {
  for (const std::filesystem::path& source : model.files) {
    std::error_code absent;
    if (!equivalent(source, output, absent)) continue;
    throw Error(Code::bad_value, fmt::format("the output \"{}\" would replace the model", output.string()),
                "choose another --output");
  }
}

std::optional<om::DeviceCode> device_code(const Options& options, const Graph& graph, MemoryPlan& plan) {
  if (options.kernels == Kernels::none) return std::nullopt;
  if (options.chip->family->custom_ai_cpu) return own_device_code(graph, plan);
  throw Error(Code::no_device_code, fmt::format("omforge's own kernels do not run on {}", options.chip->name),
              "convert where the vendor's compiler is installed, or give --kernels=none for a file that runs "
              "on the host");
}

// Gives nothing if a weight that was taken on trust turns out not to fit float16.
std::optional<Report> attempt(const Options& options, bool read_all_weights) {
  const std::filesystem::path path = options.output + ".om";
  PassContext context{options.chip->family, options.precision, options.auto_keep_dtype, read_all_weights};
  const auto accept = [&](const Weight& weight, float peak) {
    return read_all_weights || !context.protect || !weight.rounds_to_half() || suits_half(weight, peak);
  };
  const om::ModelInfo info{path.stem(), std::string(options.chip->name), "Onnx", options.command,
                           options.input_format};

  Imported model = log::stage("import", [&] { return import_onnx(options.model, options.input_shapes); });
  Graph& graph = model.graph;
  refuse_to_replace_source(path, model);
  log::stage("simplify", [&] { run_passes(graph, simplify_passes(), context); });
  log::stage("lower", [&] { run_passes(graph, lower_passes(), context); });
  MemoryPlan plan = log::stage("plan", [&] { return plan_memory(graph); });
  const auto code = log::stage("device", [&] { return device_code(options, graph, plan); });
  const auto written = om::write_om(path, graph, plan, info, code ? &*code : nullptr, accept);
  if (!written) return std::nullopt;

  for (const std::string& node : context.wide_nodes) log::info("\"{}\" stays in float32", node);
  return Report{.path = path,
                .file_size = written->file_size,
                .weight_size = plan.weight_size(),
                .memory_size = plan.memory_size,
                .interface = written->interface,
                .source = code ? CodeSource::own : CodeSource::none,
                .chosen_for_user = options.kernels == Kernels::automatic,
                .wide_nodes = std::ssize(context.wide_nodes),
                .causes = context.causes};
}

}  // namespace

Report convert(const Options& options) {
  std::optional<Report> report = attempt(options, /*read_all_weights=*/false);
  return report ? *report : *attempt(options, /*read_all_weights=*/true);
}

}  // namespace omforge
