// Exact bounds are useless here: through a deep network they grow without limit. So this assumes what holds
// for trained layers, that the activations between them are of moderate size, and follows what the graph then
// does to them: squares, long sums, exponentials, masks, epsilons, and constants that are far from 1.
// Before the first such layer and after the last, values may be pixels, boxes or prices, and float32 costs
// little. There it assumes the worst.
#include "passes/ranges.h"

#include "ops/cube.h"
#include "passes/ranges/analysis.h"

namespace omforge {
namespace value_ranges {

bool Analysis::reaches(const Demand& demand) const {
  const Value& value = *demand.value;
  const Node& producer = *value.producer;
  switch (demand.need) {
    case Need::extremes:
      return estimates_[value.id].typical < tiny * modest || estimates_[value.id].typical > modest;
    case Need::coupling: return !misfits_[value.id].wide;
    case Need::edge_digits: return at_edge(value) || is_squashed(value);
    case Need::local_moments:
      if (is_cube(producer) && !reads_learned(producer)) return true;
      [[fallthrough]];
    case Need::moments: return !learned_[value.id] || builds_moments(producer);
    case Need::terms: return at_edge(value) && !(sums_products(producer) && learned_[producer.input(0)->id]);
    default: return true;
  }
}

bool Analysis::passes(const Node& node, const Demand& demand) const {
  if (demand.need == Need::extremes || demand.need == Need::coupling) return true;
  if (sums_products(node)) return !learned_[demand.value->id] || transforms_points(node) || is_designed(node);
  return demand.need != Need::small_sums || !squares(node);
}

void Analysis::follow(const Graph& graph) {
  for (const Node& node : graph) {
    if (node.outputs.empty()) continue;
    note_learning(node);
    if (!node.subgraphs.empty()) {
      follow_subgraphs(node);
    } else if (node.output()->type.dtype != DType::f32) {
      guard_decision(node);
    } else {
      const Estimate estimate = estimate_of(node);
      for (const Value& output : node.outputs) estimates_[output.id] = estimate;
      judge(node);
    }
  }
}

// A value is learned once weights have gone into it.
void Analysis::note_learning(const Node& node) {
  const auto is_weight = [&](const Value* input) {
    return input != nullptr && !varies(input) && (is_float(input->type.dtype) || sums_products(node));
  };
  const auto is_trained = [&] {
    return reads_table(node) && std::ranges::any_of(node.inputs(), is_weight) && !is_designed(node);
  };
  if (!reads_learned(node) && !is_trained()) return;
  for (const Value& output : node.outputs) learned_[output.id] = true;
}

bool Analysis::reads_learned(const Node& node) const {
  return std::ranges::any_of(node.inputs(),
                             [&](const Value* input) { return varies(input) && learned_[input->id]; });
}

bool Analysis::reads_table(const Node& node) { return sums_products(node) || node.is("GatherV2"); }

// What a loop carries from round to round may grow, and its rounding errors would add up.
void Analysis::follow_subgraphs(const Node& node) {
  const bool is_loop = node.is("While");
  for (const Value& output : node.outputs) {
    const bool carried = is_loop && !node.subgraphs[1].outputs()[output.index]->producer->is("Data");
    estimates_[output.id] = !is_loop ? Estimate{0, 0} : carried ? unbounded : in(node, output.index);
  }
  for (const Graph& subgraph : node.subgraphs) {
    size_t slot = is_loop ? 0 : 1;
    for (const Value* input : subgraph.inputs()) {
      estimates_[input->id] = is_loop ? estimates_[node.outputs[slot].id] : in(node, slot);
      learned_[input->id] = learned_[node.input(slot++)->id];
    }
    follow(subgraph);
    for (size_t i = 0; i < node.outputs.size() && !is_loop; ++i) {
      const size_t result = subgraph.outputs()[i]->id;
      if (estimates_[result].bound >= estimates_[node.outputs[i].id].bound)
        estimates_[node.outputs[i].id] = estimates_[result];
      if (learned_[result]) learned_[node.outputs[i].id] = true;
    }
  }
  judge(node);
}

// A whole number or a truth value is either right or wrong.
void Analysis::guard_decision(const Node& node) {
  if (is_float(node.output()->type.dtype)) return;
  if (node.is("AscendQuant")) guard_steps(node);
  if (node.is("AscendQuant") && !exact_codes_) return;
  if (node.is("Bitcast")) return demand(node, 0, "its bits are read");
  if (kind_of(node) == Kind::cast || kind_of(node) == Kind::recode)
    return demand(node, 0, "it is rounded to whole numbers");
  // A detector's best scores all round to 1, and the box that then wins may be the next network's input.
  const Need need = node.is("NonMaxSuppressionV6") ? Need::digits : Need::edge_digits;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    if (varies(node.input(slot))) demand(node, slot, "rounding would make close values equal", need);
  }
}

// A small value does no harm by itself, so that is left to the nodes that amplify it.
void Analysis::judge(const Node& node) {
  const auto inherited = [&](const Value* input) { return varies(input) && misfits_[input->id].wide; };
  for (const Value& value : node.outputs) {
    const Estimate& estimate = estimates_[value.id];
    const bool lost_epsilon = !node.weight && estimate.least > 0 && estimate.least < half_min_normal;
    if (value.type.dtype != DType::f32 || (estimate.bound <= half_max && !lost_epsilon)) continue;
    const std::string_view reason =
        lost_epsilon ? "its epsilon is too small for float16" : "its values can exceed 65504";
    mark(value, std::ranges::any_of(node.inputs(), inherited) ? "" : reason);
    // Growth from layer to layer: with larger inputs than assumed, it overflows sooner.
    if (sums_products(node) && headroom * estimate.typical > half_max)
      demands_.push_back({&value, Need::extremes});
  }
}

void Analysis::mark(const Value& value, std::string_view reason) {
  Misfit& misfit = misfits_[value.id];
  misfit.wide = true;
  if (misfit.reason.empty()) misfit.reason = reason;
}

// Asks that a node works in float32, on an input that was computed so from as far back as matters.
void Analysis::demand(const Node& node, size_t slot, std::string_view reason, Need need) {
  const Value* const input = node.input(slot);
  if (input->type.dtype != DType::f32) return;
  Misfit& own = misfits_[node.output()->id];
  own.precise = true;
  if (own.reason.empty() && !misfits_[input->id].wide) own.reason = reason;
  demands_.push_back({input, need});
}

void Analysis::amplifies(const Node& node, size_t slot) {
  if (varies(node.input(slot)) && in(node, slot).typical < tiny) {
    demand(node, slot, "it amplifies values that are too small for float16", Need::extremes);
  }
}

Estimate Analysis::estimate_of(const Node& node) {
  switch (kind_of(node)) {
    case Kind::boundary: return node.weight ? constant(*node.output()) : estimates_[node.output()->id];
    case Kind::cast: return cast(node);
    case Kind::recode: return decoded(node);
    case Kind::elementwise: return elementwise(node);
    case Kind::reduce: return reduce(node);
    case Kind::normalize: return normalize(node);
    case Kind::sample: demand(node, 1, "coordinates need all their digits"); return in(node, 0);
    // The usual gates keep the results within 1. Others may let them grow from step to step.
    case Kind::recurrent: return node.attr<std::string>("gate_functions").empty() ? Estimate{} : unbounded;
    case Kind::convolution:
    case Kind::product: return sum_of_products(node);
    default: return move(node);
  }
}

}  // namespace value_ranges

std::vector<Misfit> find_misfits(const Graph& graph, bool read_all_weights, bool exact_codes) {
  return value_ranges::Analysis(graph, read_all_weights, exact_codes).run();
}

bool suits_half(const Weight& weight, float peak) {
  using namespace value_ranges;
  return !is_trusted(weight) || peak == 0 || (peak >= tiny && peak <= huge_weight);
}

}  // namespace omforge
