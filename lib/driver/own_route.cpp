#include "device/aicpu.h"
#include "driver/routes.h"
#include "import/onnx/import.h"
#include "passes/ranges.h"

namespace omforge {
namespace {

std::optional<om::DeviceCode> device_code(const Options& options, const Graph& graph, MemoryPlan& plan) {
  if (options.route == Route::no_kernels) return std::nullopt;
  if (options.chip->family->custom_ai_cpu) return own_device_code(graph, plan);
  throw Error(Code::no_device_code, fmt::format("omforge's own kernels do not run on {}", options.chip->name),
              "convert where the vendor's compiler is installed, or give --kernels=none for a file that runs "
              "on the host");
}

// Gives nothing if a weight that was taken on trust turns out not to fit float16.
std::optional<Report> attempt(const Options& options, bool read_all_weights) {
  const std::filesystem::path path = options.output + ".om";
  PassContext context = options.pass_context(read_all_weights);
  const auto accept = [&](const Weight& weight, float peak) {
    return read_all_weights || !context.protect || !weight.rounds_to_half() || suits_half(weight, peak);
  };
  const om::ModelInfo info{path.stem(), std::string(options.chip->name), "Onnx", options.command,
                           options.input_format};

  Imported model = log::stage("import", [&] { return import_onnx(options.model, options.input_shapes); });
  Graph& graph = model.graph;
  refuse_to_replace(model.files, path);
  log::stage("simplify", [&] { run_passes(graph, simplify_passes(), context); });
  log::stage("lower", [&] { run_passes(graph, lower_passes(), context); });
  MemoryPlan plan = log::stage("plan", [&] { return plan_memory(graph); });
  const auto code = log::stage("device", [&] { return device_code(options, graph, plan); });
  const auto written = om::write_om(path, graph, plan, info, code ? &*code : nullptr, accept);
  if (!written) return std::nullopt;

  for (const std::string& node : context.wide_nodes) log::info("\"{}\" stays in float32", node);
  return Report{
      .files = {path},
      .interface = written->interface,
      .memory = {{plan.weight_size(), plan.memory_size}},
      .wide_nodes = std::ssize(context.wide_nodes),
      .causes = context.causes,
      .device_code = code ? "omforge's own kernels, on the chip's ARM core (AI CPU)"
                          : "none; omtool runs this file on the host, and a device refuses to load it",
      .slow_unasked = code && options.arguments["kernels"] != "aicpu"};
}

}  // namespace

Report compile_ourselves(const Options& options) {
  std::optional<Report> report = attempt(options, /*read_all_weights=*/false);
  return report ? *report : *attempt(options, /*read_all_weights=*/true);
}

}  // namespace omforge
