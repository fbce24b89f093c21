#include "device/refit/precision.h"

#include <unordered_set>

#include "device/refit/refusal.h"
#include "om/queries.h"
#include "ops/cube.h"
#include "passes/ranges.h"

namespace omforge::refitting {
namespace {

[[noreturn]] void refuse_precision(std::string node, std::string_view reason) {
  refuse(std::move(node),
         fmt::format("the new weights need another precision than the file's float16: {}", reason));
}

// The nodes that the file computes without float16.
std::unordered_set<const Node*> wide_nodes(const Survey& survey) {
  std::unordered_set<const Node*> nodes;
  for (const CompiledOp& op : survey.ops()) {
    if (!op.uses_half() && !om::is_input(*op.def))
      nodes.insert(survey.members(op).begin(), survey.members(op).end());
  }
  return nodes;
}

}  // namespace

void check_value_ranges(const Graph& old_graph, const Graph& new_graph, const Survey& survey,
                        const Retraining& networks) {
  if (std::ranges::none_of(survey.ops(), &CompiledOp::uses_half)) return;
  const std::unordered_set<const Node*> wide = wide_nodes(survey);
  const std::vector<Misfit> before = find_misfits(old_graph, /*read_all_weights=*/false);
  const std::vector<Misfit> after = find_misfits(new_graph, /*read_all_weights=*/false);
  const auto check = [&](const Node& node, const Value& old_value, const Value& new_value) {
    const std::string_view reason = after[new_value.id].reason;
    if (reason.empty() || before[old_value.id].wide || wide.contains(&node)) return;
    refuse_precision(networks.name(node), reason);
  };
  // Filters first, since trouble with one also shows in the nodes before it.
  for (const Node* node : networks.nodes()) {
    if (is_cube(*node)) check(*node, *node->input(1), *networks.counterpart(*node).input(1));
  }
  for (const Node* node : networks.nodes()) {
    for (const Value& output : node->outputs)
      check(*node, output, networks.counterpart(*node).outputs[output.index]);
  }
}

void check_weight_range(const Change& change, float peak, const Retraining& networks) {
  if (change.weight.dtype() != DType::f16) return;
  const float old_peak = change.match->peak;
  const bool overflows = old_peak <= half_max && !(peak <= half_max);
  const bool strays = old_peak > 0 && suits_half(change.weight, old_peak) && !suits_half(change.weight, peak);
  if (overflows || strays)
    refuse_precision(networks.name(*change.match->form.node), fmt::format("its largest would be {:g}", peak));
}

}  // namespace omforge::refitting
