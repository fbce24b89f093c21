#include "driver/varying.h"

#include <sys/utsname.h>

#include "ops/op.h"
#include "passes/bound.h"
#include "passes/parts.h"

namespace omforge {
namespace {

std::string where_to_end(const Graph& graph) {
  const auto first = std::ranges::find_if(graph, [](const Node& node) { return !is_fixed(node); });
  return fmt::format("end the model before {} with --out_nodes",
                     first != graph.end() ? describe(*first) : "that");
}

}  // namespace

bool try_to_fix_shapes(Graph& graph, const Options& options, PassContext& context) {
  try {
    graph = with_fixed_shapes(graph);
  } catch (const Error& error) {
    const std::string problem = error.headline();
    if (!options.gears.values.empty()) {
      throw Error(Code::unsupported_operator, "gears need fixed sizes, but " + problem,
                  where_to_end(graph) + ", or give ranges and --kernels=none");
    }
    if (options.route == Route::no_kernels) {
      log::info("the shapes vary: {}", problem);
      return false;
    }
    throw Error(Code::no_device_code,
                "only the vendor's compiler makes device code for shapes that vary: " + problem,
                options.has_ranges
                    ? "write -1 for each free size and list gears, as in --dynamic_batch_size=1,2,4 or "
                      "--dynamic_dims='64;128'; or give --kernels=none for a file that runs on the host"
                    : where_to_end(graph) + ", or give --kernels=none for a file that runs on the host");
  }
  run_passes(graph, simplify_passes(), context);
  return true;
}

std::span<const Pass> varying_passes() {
  static constexpr Pass passes[] = {
      {"tied-weights", share_tied_weights},
      {"precision", choose_precision, Pass::whole_model},
      {"outputs", separate_outputs, Pass::whole_model},
      {"dead-code", remove_dead_code},
  };
  return passes;
}

std::string varying_file_name(const Options& options) {
  const Arguments& given = options.arguments;
  utsname host{};
  uname(&host);
  return fmt::format("{}_{}_{}.om", options.output, given.has("host_env_os") ? given["host_env_os"] : "linux",
                     given.has("host_env_cpu") ? given["host_env_cpu"] : host.machine);
}

std::optional<Report> write_varying(const std::filesystem::path& path, Graph graph, PassContext context,
                                    const Reuse& reuse, const om::ModelInfo& info,
                                    const om::WeightCheck& accept) {
  std::optional<int64_t> bound = memory_bound(graph);
  Parts split = split_into_parts(std::move(graph), info.name);
  context.precision = Precision::origin;  // it is chosen already
  std::vector<om::Part> parts{{info.name + "_0", &split.root, plan_weights(split.root)}};
  int64_t largest_arena = 0;
  for (auto& [name, part, fixed] : split.parts) {
    if (fixed) run_passes(part, lower_passes(), context);
    parts.push_back({name, &part, fixed ? plan_memory(part, reuse) : plan_weights(part), fixed});
    largest_arena = std::max(largest_arena, parts.back().plan.arena_size);
  }
  if (bound) *bound += largest_arena;
  const auto written = om::write_parts(path, parts, info, bound, accept);
  if (!written) return std::nullopt;
  int64_t weights = 0;
  for (const om::Part& part : std::span(parts).subspan(parts.size() > 1 ? 1 : 0))
    weights += part.plan.weight_size();
  Report report{.files = {path}, .interface = written->interface};
  if (bound) report.memory = {weights, *bound};
  return report;
}

}  // namespace omforge
