#include "device/aicpu.h"

#include "device/library.h"
#include "exec/run.h"

namespace omforge {
namespace {

// A task is killed after 28 s, and a stream holds about 2,000. A kernel can take ten times its estimate.
constexpr double second = 1e9;
constexpr double usual_budget = 0.1 * second;
constexpr double largest_budget = 2.5 * second;
constexpr double most_tasks = 1000;

double budget_for(const Program& program) {
  double total = 0;
  double longest_unit = 0;
  for (const Instruction* instruction : program.instructions()) {
    const auto cost = static_cast<double>(instruction->work.unit_cost);
    total += cost * static_cast<double>(instruction->work.units);
    longest_unit = std::max(longest_unit, cost);
  }
  const double budget = std::max(usual_budget, total / most_tasks);
  if (budget + longest_unit <= largest_budget) return budget;
  const std::string reason =
      longest_unit > budget
          ? fmt::format("a step that cannot be split would take about {:.0f} s", longest_unit / second)
          : fmt::format("a run would take about {:.0f} s", total / second);
  throw Error(Code::no_device_code, "the model is too large for the chip's ARM core: " + reason,
              "convert where the vendor's compiler is installed, or give --kernels=none for a file that runs "
              "on the host");
}

}  // namespace

std::vector<Launch::Place> cut_into_tasks(const Program& program, double budget) {
  std::vector<Launch::Place> cuts{{sizeof(ProgramHeader), 0}};
  double left = budget;
  for (const Instruction* instruction : program.instructions()) {
    const int64_t offset = reinterpret_cast<const char*>(instruction) - program.bytes().data();
    const double cost = std::max(static_cast<double>(instruction->work.unit_cost), 1.0);
    for (int64_t unit = 0; unit < instruction->work.units;) {
      if (left <= 0) {
        cuts.push_back({offset, unit});
        left = budget;
      }
      const int64_t taken =
          std::clamp<int64_t>(truncate<int64_t>(left / cost), 1, instruction->work.units - unit);
      left -= cost * static_cast<double>(taken);
      unit += taken;
    }
  }
  cuts.push_back({std::ssize(program.bytes()), 0});
  return cuts;
}

om::DeviceCode own_device_code(const Graph& graph, MemoryPlan& plan) {
  const Program program = lower(graph, plan);
  const int64_t size = std::ssize(program.bytes());
  Launch launch{.input_count = std::ssize(graph.inputs()),
                .program_offset = plan.add_weight(size),
                .scratch_offset = plan.add_scratch(graph, program.scratch_bytes() + scratch_alignment)};
  om::DeviceCode code{
      .op = {std::string(device_library_name()), {launch.program_offset, launch.program_offset + size}},
      .library = device_library(),
      .entry = std::string(device_library_entry),
      .program = std::string(program.bytes())};
  const std::vector<Launch::Place> cuts = cut_into_tasks(program, budget_for(program));
  for (size_t i = 1; i < cuts.size(); ++i) {
    launch.begin = cuts[i - 1];
    launch.end = cuts[i];
    code.launches.emplace_back(reinterpret_cast<const char*>(&launch), sizeof launch);
  }
  return code;
}

}  // namespace omforge
