// What elementwise operators do to the size of values, and where they need more digits than float16 has.
#include "passes/ranges/analysis.h"

namespace omforge::value_ranges {
namespace {

Estimate inverted(const Estimate& x) {
  return {1 / x.typical, x.least > 0 ? 1 / x.least : INFINITY, 0, true};
}

// Half of what has either sign goes.
Estimate rectified(const Estimate& x, double bound) {
  const double typical = std::sqrt((x.typical * x.typical + x.positive * x.positive) / 2);
  return {.typical = typical, .bound = bound, .positive = typical};
}

// By products and roots alone, which give the same bits on every machine.
Estimate raised(const Estimate& x, double exponent) {
  if (!(std::abs(exponent) <= 16)) return unbounded;
  if (exponent < 0) return inverted(raised(x, -exponent));
  if (exponent < 1) return {std::sqrt(x.typical), std::sqrt(x.bound), std::sqrt(x.least)};
  if (exponent == 1) return x;
  const Estimate rest = raised(x, std::ceil(exponent) - 1);
  return {rest.typical * x.typical, rest.bound * x.bound};
}

const Weight* scalar(const Node& node, size_t slot) {
  const Weight* weight = node.input(slot)->constant();
  return weight != nullptr && weight->size() == 1 ? weight : nullptr;
}

bool is_cut(const Node& node) { return node.is("SplitVD") || node.is("StridedSliceD"); }

// Whether a root, reciprocal or logarithm of the value is taken, perhaps after a reshape or a broadcast.
bool must_not_be_zero(const Value& value, int moves_followed = 2) {
  return std::ranges::any_of(value.uses, [&](const Use& use) {
    const Node& user = *use.node;
    if (kind_of(user) == Kind::view || kind_of(user) == Kind::move) {
      return moves_followed > 0 && must_not_be_zero(*user.output(), moves_followed - 1);
    }
    if (user.is("RealDiv")) return use.slot == 1;
    return user.is("Sqrt") || user.is("Rsqrt") || user.is("Reciprocal") || user.is("Log") || user.is("Pow");
  });
}

}  // namespace

Estimate Analysis::scaled(const Node& node, size_t slot, const Estimate& factor) {
  const Estimate& x = in(node, slot);
  if (factor.bound == 0) return {};
  const bool is_raw = !learned_[node.input(slot)->id];
  if (factor.bound < half_min_normal || (is_raw && factor.least < tiny)) {
    demand(node, slot, "its tiny factor suggests a very large input", Need::range);
  } else if (factor.bound > half_max) {
    demand(node, slot, "its factor is too large for float16");
  }
  if (factor.typical > modest) amplifies(node, slot);
  return {x.typical * factor.typical,
          std::max(x.bound * factor.typical, std::min(x.bound, x.typical * modest) * factor.bound),
          x.least * factor.typical, x.inverse};
}

Estimate Analysis::product_of(const Node& node) {
  const Estimate& a = in(node, 0);
  const Estimate& b = in(node, 1);
  if (!varies(node.input(0))) return scaled(node, 1, a);
  if (!varies(node.input(1))) return scaled(node, 0, b);
  if (node.input(0) == node.input(1)) return power_of(node, 2);
  const double typical = a.typical * b.typical;
  if (a.typical > modest) amplifies(node, 1);
  if (b.typical > modest) amplifies(node, 0);
  if (a.inverse || b.inverse) return {typical, ordinary_bound * typical};
  if (at_edge(node) || std::min(a.bound, b.bound) <= 1) return {typical, a.bound * b.bound};
  return {typical, std::max(a.bound * b.typical, b.bound * a.typical)};
}

Estimate Analysis::power_of(const Node& node, double exponent) {
  if (exponent < 1) amplifies(node, 0);
  if (exponent < 0) demand(node, 0, "it divides by values that may be small", Need::small_sums);
  return raised(in(node, 0), exponent);
}

Estimate Analysis::quotient_of(const Node& node) {
  const Estimate& b = in(node, 1);
  if (!varies(node.input(1))) {
    if (b.bound == 0) return unbounded;
    return scaled(node, 0, {1 / b.typical, 1 / b.least, 1 / b.bound});
  }
  demand(node, 1, "it divides by values that may be small", Need::small_sums);
  amplifies(node, 0);
  amplifies(node, 1);
  const double typical = in(node, 0).typical / b.typical;
  return {typical, at_edge(node) ? INFINITY : ordinary_bound * typical};
}

// A small positive number that is added, or that is the lower limit, is there to keep a value from zero.
Estimate Analysis::guarded(const Node& node, Estimate result) {
  for (size_t slot = 0; slot < 2; ++slot) {
    const Weight* epsilon = scalar(node, slot);
    if (epsilon == nullptr || !(epsilon->at(0) > 0) || !must_not_be_zero(*node.output())) continue;
    result.least = std::max(result.least, epsilon->at(0));
    if (result.least < half_min_normal) demand(node, 1 - slot, "", Need::small_sums);
  }
  return result;
}

// At the edges, terms may be far larger than what is left of them, as coordinates are than a box's width.
void Analysis::guard_cancellation(const Node& node) {
  if (!at_edge(node)) return;
  const bool centres = learned_[node.output()->id] && kind_of(*node.input(1)->producer) == Kind::reduce;
  const auto large_offset = [&](size_t slot) {
    return !varies(node.input(slot)) && in(node, slot).bound > modest;
  };
  if (!(both_vary(node) ? node.is("Sub") && !centres : large_offset(0) || large_offset(1))) return;
  for (const size_t slot : {0, 1}) demand(node, slot, "its terms may nearly cancel", Need::terms);
}

// These cancel between trained layers too: squaring has doubled the digits that a mean takes from a spread.
void Analysis::guard_moments(const Node& node) {
  const std::vector<const Node*> parts = cancelling_moments(node);
  // The distance to a codebook's entries is no more exact than the trained layer before it anyway.
  const auto reads_codebook = [&](const Node* part) {
    return kind_of(*part) == Kind::product && !both_vary(*part) && reads_learned(*part);
  };
  if (std::ranges::any_of(parts, reads_codebook)) return;
  const auto is_local = [](const Node* part) {
    return kind_of(*part) == Kind::window || kind_of(*part) == Kind::convolution;
  };
  const Need need = std::ranges::any_of(parts, is_local) ? Need::local_moments : Need::moments;
  for (const Node* part : parts) {
    const std::string_view reason =
        part == &node ? "it is a variance or distance whose terms may nearly cancel" : "";
    for (const size_t slot : {0, 1}) {
      if (varies(part->input(slot))) demand(*part, slot, reason, need);
    }
  }
}

// A normalising flow takes from one part of a tensor what a network makes of the other. That undoes an
// addition, and layer after layer it amplifies what rounding has done to the parts.
void Analysis::guard_coupling(const Node& node) {
  const Node& cut = *node.input(0)->producer;
  if (!node.is("Sub") || at_edge(node) || !is_cut(cut) || !learned_[node.input(1)->id]) return;
  demand(node, 1, "it undoes an addition, so its terms may nearly cancel", Need::coupling);
  demand(node, 0, "");
  for (const Use& use : cut.input(0)->uses) {
    if (!is_cut(*use.node)) continue;
    for (const Value& part : use.node->outputs) mark(part, "");
  }
}

Estimate Analysis::sum_of(const Node& node) {
  guard_cancellation(node);
  guard_moments(node);
  guard_coupling(node);
  Estimate result = largest_input(node);
  const Estimate& a = in(node, 0);
  const Estimate& b = in(node, 1);
  if (!both_vary(node)) {
    result.bound = std::max(result.bound, 4 * (varies(node.input(0)) ? b : a).bound);
  } else if (node.is("Add")) {
    result.typical = std::sqrt(a.typical * a.typical + b.typical * b.typical);
    result.positive = std::max(a.positive, b.positive);
    if (result.bound >= ordinary_bound) result.bound = std::max(result.bound, headroom * result.typical);
  }
  return node.is("Add") ? guarded(node, result) : result;
}

// Mostly a BatchNorm. Its offset is the mean in units of the spread, so a large one costs digits.
Estimate Analysis::affine(const Node& node) {
  Estimate result = of_size(settled(product_of(node).typical));
  if (!varies(node.input(2)) && in(node, 2).bound > modest)
    demand(node, 0, "its terms may nearly cancel", Need::terms);
  result.bound = std::max(result.bound, in(node, 2).bound);
  return result;
}

Estimate Analysis::elementwise(const Node& node) {
  const Estimate& x = in(node, 0);
  const auto limited = [&](double limit) {
    return Estimate{std::min(x.typical, limit > 0 ? limit : 1), limit};
  };
  using enum Function;
  switch (def_of(node).function) {
    case sigmoid:
    case hard_sigmoid: return {0.6, 1};
    case sign:
      amplifies(node, 0);
      if (is_squashed(*node.input(0)))
        demand(node, 0, "rounding would make close values equal", Need::edge_digits);
      return unit;
    case softsign:
    case Function::tanh:
    case Function::erf: return limited(1);
    case relu:
    case leaky_relu:
    case prelu:
    case hard_swish: return rectified(x, largest_input(node).bound);
    case swish:
    case gelu: return {0.6 * x.typical, x.bound};
    case relu6: return limited(6);
    case Function::sin:
    case Function::cos:
    case Function::tan: demand(node, 0, "an angle needs all its digits"); return unit;
    case Function::floor:
    case Function::ceil:
    case Function::round:
    case modulo:
    case floor_modulo: demand(node, 0, "it is rounded to whole numbers"); return largest_input(node);
    case Function::log:
    case Function::log1p:
      amplifies(node, 0);
      demand(node, 0, "its logarithm is taken, so its small values count");
      return {};
    case Function::exp:
    case Function::expm1:
    case Function::sinh:
    case Function::cosh: return x.bound < 7 ? Estimate{} : unbounded;
    case clip: return guarded(node, limited(std::max(in(node, 1).bound, in(node, 2).bound)));
    case maximum: return guarded(node, largest_input(node));
    case add:
    case subtract: return sum_of(node);
    case square: return power_of(node, 2);
    case Function::sqrt: return power_of(node, 0.5);
    case rsqrt: return power_of(node, -0.5);
    case reciprocal: return power_of(node, -1);
    case power: return scalar(node, 1) != nullptr ? power_of(node, scalar(node, 1)->at(0)) : unbounded;
    case Function::multiply: return product_of(node);
    case Function::divide: return quotient_of(node);
    case multiply_add: return affine(node);
    case batch_norm:
      if (std::ranges::any_of(std::span(node.inputs()).subspan(1), varies)) {
        demand(node, 0, "its statistics are not known while converting");
      }
      return {};
    default: return largest_input(node);
  }
}

}  // namespace omforge::value_ranges
