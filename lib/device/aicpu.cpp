#include "device/aicpu.h"

#include "core/launch.h"
#include "device/library.h"
#include "exec/run.h"

namespace omforge {
namespace {

// A task is killed after 28 s, and a stream holds about 2,000. A kernel can take ten times its estimate.
constexpr double second = 1e9;
constexpr double usual_budget = 0.1 * second;
constexpr double largest_budget = 2.5 * second;
constexpr double most_tasks = 1000;

// How long a loop runs is known only on the device, so it gets tasks to spare. An idle one costs
// microseconds.
constexpr double budget_with_loops = 1 * second;
constexpr int64_t tasks_for_loops = 256;

double budget_for(const Program::Needs& needs) {
  const double budget = std::max(needs.loops ? budget_with_loops : usual_budget, needs.cost / most_tasks);
  const auto dearest_unit = static_cast<double>(needs.dearest_unit);
  if (budget + dearest_unit <= largest_budget) return budget;
  const std::string reason =
      dearest_unit > budget
          ? fmt::format("a step that cannot be split would take about {:.0f} s", dearest_unit / second)
          : fmt::format("a run would take about {:.0f} s", needs.cost / second);
  throw Error(Code::no_device_code, "the model is too large for the chip's ARM core: " + reason,
              "convert where the vendor's compiler is installed, or give --kernels=none for a file that runs "
              "on the host");
}

}  // namespace

om::DeviceCode own_device_code(const Graph& graph, MemoryPlan& plan) {
  const auto program = std::make_shared<const Program>(lower(graph, plan));
  const Program::Needs& needs = program->needs();
  const double budget = budget_for(needs);
  const int64_t size = std::ssize(program->bytes());
  Launch launch{.input_count = std::ssize(ports_of(graph, plan)) - std::ssize(graph.outputs()),
                .program_offset = plan.add_weight(size),
                .scratch_offset = plan.add_scratch(graph, needs.scratch_bytes + Launch::scratch_overhead)};
  om::DeviceCode code{
      .op = {std::string(device_library_name()), {launch.program_offset, launch.program_offset + size}},
      .library = device_library(),
      .entry = std::string(device_library_entry),
      .program = program};
  const int64_t tasks =
      std::max(truncate<int64_t>(needs.cost / budget) + 1, needs.loops ? tasks_for_loops : 1);
  for (int64_t task = 0; task < tasks; ++task) {
    launch.is_first = task == 0 ? 1 : 0;
    launch.budget = task + 1 == tasks ? INT64_MAX : truncate<int64_t>(budget);
    code.launches.emplace_back(reinterpret_cast<const char*>(&launch), sizeof launch);
  }
  return code;
}

}  // namespace omforge
