// Exact bounds are useless here: through a deep network they grow without limit. So this assumes what holds
// for trained networks, that activations are of moderate size, and follows what the graph then does to them:
// squares, long sums, exponentials, masks, epsilons, and constants that are far from 1.
#include "passes/ranges.h"

#include <cmath>
#include <set>

#include "ops/cube.h"
#include "ops/op.h"

namespace omforge {
namespace {

constexpr double ordinary_bound = 1024;  // of an activation that nothing is known about
constexpr double headroom = 16;          // of the largest element over a typical one
constexpr double tiny = 0x1p-10;         // below this, much of a tensor is subnormal in float16
constexpr double huge_weight = 0x1p13;
constexpr int64_t most_elements_read = 1024;

struct Estimate {
  double typical = 1;
  double bound = ordinary_bound;  // pessimistic
  double least = 0;               // the epsilon that keeps it from zero, if any
  bool inverse = false;           // large only where what it will multiply is small
};

constexpr Estimate unit{1, 1};

// Why a node wants an input in float32. Each reaches back to the last convolutions and products at most.
enum class Need {
  digits,
  small_sums,  // beside an epsilon; it is squaring that makes them small
  range,       // the constants that it meets suggest that it is out of float16's range
};

bool sums_products(const Node& node) {
  const Kind kind = kind_of(node);
  return kind == Kind::convolution || kind == Kind::product || kind == Kind::recurrent;
}

// Infinities are left out, since float16 has them too.
Estimate measure(const Weight& weight) {
  double sum_of_exponents = 0;
  double count = 0;
  float peak = 0;
  for (const float value : weight.floats()) {
    if (value == 0 || !std::isfinite(value)) continue;
    peak = std::max(peak, std::abs(value));
    sum_of_exponents += (std::bit_cast<uint32_t>(value) >> 23) & 0xff;
    ++count;
  }
  if (count == 0) return {1, 0};
  // The geometric mean, which a few dead or wild channels do not move.
  const double typical = weight.size() == 1
                             ? peak
                             : std::ldexp(1.5, static_cast<int>(std::lround(sum_of_exponents / count)) - 127);
  return {std::min<double>(typical, peak), peak};
}

// A low guess at a weight's typical magnitude, from both its ends, whose pages parsing has already touched.
double sampled_magnitude(const Weight& weight) {
  constexpr int64_t run = 9;
  const int64_t size = weight.size();
  double least = INFINITY;
  for (const int64_t first : {int64_t{0}, size - run}) {
    std::array<double, run> samples{};
    for (int64_t i = 0; i < run && size >= run; ++i)
      samples[i] = std::fmin(std::abs(weight.at(first + i)), INFINITY);
    std::ranges::nth_element(samples, samples.begin() + run / 2);
    least = std::min(least, samples[run / 2]);
  }
  return least;
}

bool is_trusted(const Weight& weight) { return weight.size() > most_elements_read; }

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

class Analysis {
 public:
  Analysis(const Graph& graph, bool read_all)
      : graph_(graph), read_all_(read_all), estimates_(graph.value_count()), misfits_(graph.value_count()) {}

  std::vector<Misfit> run() && {
    follow(graph_);
    spread_demands();
    return std::move(misfits_);
  }

 private:
  void follow(const Graph& graph) {
    for (const Node& node : graph) {
      if (!node.subgraphs.empty()) {
        follow_subgraphs(node);
        continue;
      }
      current_ = &node;
      if (node.outputs.empty() || node.output()->type.dtype != DType::f32) {
        if (kind_of(node) == Kind::cast && is_integer(node.output()->type.dtype))
          demand(node.input(0), "it is rounded to whole numbers");
        continue;
      }
      const Estimate estimate = estimate_of(node);
      if (node.is("TopK")) demand(node.input(0), "rounding would change the order of its values");
      for (const Value& output : node.outputs) {
        estimates_[output.id] = estimate;
        judge(node, output);
      }
    }
  }

  // What a loop carries from round to round may grow, and its rounding errors would add up.
  void follow_subgraphs(const Node& node) {
    const bool is_loop = node.is("While");
    for (const Value& output : node.outputs) {
      const bool carried = is_loop && !node.subgraphs[1].outputs()[output.index]->producer->is("Data");
      estimates_[output.id] = !is_loop  ? Estimate{0, 0}
                              : carried ? Estimate{1, INFINITY}
                                        : in(node, output.index);
    }
    for (const Graph& subgraph : node.subgraphs) {
      size_t slot = 0;
      for (const Value* input : subgraph.inputs()) {
        estimates_[input->id] = is_loop ? estimates_[node.outputs[slot].id] : in(node, slot + 1);
        ++slot;
      }
      follow(subgraph);
      for (size_t i = 0; i < node.outputs.size() && !is_loop; ++i) {
        Estimate& so_far = estimates_[node.outputs[i].id];
        so_far = std::max(so_far, estimates_[subgraph.outputs()[i]->id],
                          [](const Estimate& a, const Estimate& b) { return a.bound <= b.bound; });
      }
    }
    for (const Value& output : node.outputs) {
      if (output.type.dtype == DType::f32) judge(node, output);
    }
  }

  const Estimate& in(const Node& node, size_t slot) const { return estimates_[node.input(slot)->id]; }

  static const Weight* scalar(const Node& node, size_t slot) {
    const Weight* weight = node.input(slot)->constant();
    return weight != nullptr && weight->size() == 1 ? weight : nullptr;
  }

  // A constant is judged by its size alone: whether a small one matters depends on what uses it.
  void judge(const Node& node, const Value& value) {
    const Estimate& estimate = estimates_[value.id];
    std::string_view reason;
    if (estimate.bound > half_max)
      reason = "its values can exceed 65504";
    else if (estimate.typical < tiny / headroom && !node.weight)
      reason = "its values are too small for float16";
    else if (estimate.least > 0 && estimate.least < half_min_normal)
      reason = "its epsilon is too small for float16";
    if (reason.empty()) return;
    const auto inherited = [&](const Value* input) {
      return input != nullptr && input->constant() == nullptr && misfits_[input->id].wide;
    };
    mark(value, std::ranges::any_of(node.inputs(), inherited) ? "" : reason);
  }

  void mark(const Value& value, std::string_view reason) {
    Misfit& misfit = misfits_[value.id];
    misfit.wide = true;
    if (misfit.reason.empty()) misfit.reason = reason;
  }

  // Asks that the node at hand gets an input in float32, computed in float32 from as far back as matters.
  void demand(const Value* value, std::string_view reason, Need need = Need::digits) {
    if (value->type.dtype != DType::f32) return;
    Misfit& own = misfits_[current_->output()->id];
    own.precise = true;
    if (own.reason.empty()) own.reason = reason;
    demands_.push_back({value, need});
  }

  void spread_demands() {
    std::set<std::pair<size_t, Need>> seen;
    while (!demands_.empty()) {
      const auto [value, need] = demands_.back();
      demands_.pop_back();
      if (value->type.dtype != DType::f32 || !seen.emplace(value->id, need).second) continue;
      (need == Need::range ? misfits_[value->id].wide : misfits_[value->id].precise) = true;
      const Node& node = *value->producer;
      const bool squares = node.is("Square") || (node.is("Mul") && node.input(0) == node.input(1));
      if (sums_products(node) || (squares && need == Need::small_sums)) continue;
      for (const Value* input : node.inputs()) {
        if (input != nullptr && input->constant() == nullptr) demands_.push_back({input, need});
      }
    }
  }

  Estimate estimate_of(const Node& node) {
    switch (kind_of(node)) {
      case Kind::boundary: return node.weight ? constant(*node.output()) : estimates_[node.output()->id];
      case Kind::cast: return cast(node);
      case Kind::elementwise: return elementwise(node);
      case Kind::reduce: return reduce(node);
      case Kind::normalize: return node.is("SoftmaxV2") ? unit : Estimate{};
      case Kind::sample: demand(node.input(1), "coordinates need all their digits"); return in(node, 0);
      case Kind::recurrent: return recurrent(node);
      case Kind::convolution:
      case Kind::product: return sum_of_products(node);
      default: return node.has_attr("reduction") ? scattered(node) : largest_input(node);
    }
  }

  Estimate scattered(const Node& node) {
    const auto& reduction = node.attr<std::string>("reduction");
    if (reduction == "add" || reduction == "mul")
      mark(*node.output(), "it keeps running totals in its result");
    return largest_input(node);
  }

  Estimate constant(const Value& value) const {
    const auto is_table = [](const Use& use) { return sums_products(*use.node) || use.node->is("GatherV2"); };
    const bool trusted =
        !read_all_ && is_trusted(*value.constant()) && std::ranges::all_of(value.uses, is_table);
    if (trusted) return unit;
    const Estimate measured = measure(*value.constant());
    // What would have been trusted rightly counts the same either way, so reading it changes nothing else.
    const bool usual = std::ranges::all_of(value.uses, is_table) &&
                       suits_half(*value.constant(), static_cast<float>(measured.bound));
    return usual && is_trusted(*value.constant()) ? unit : measured;
  }

  Estimate largest_input(const Node& node) const {
    Estimate result{0, 0};
    for (const Value* input : node.inputs()) {
      if (input == nullptr || input->type.dtype != DType::f32) continue;
      const Estimate& other = estimates_[input->id];
      // The ordinary constants in a sum or a maximum say little about what it is usually like.
      const bool telling =
          input->constant() == nullptr || other.bound > ordinary_bound || node.is("GatherV2");
      result = {std::max(result.typical, telling ? other.typical : 0), std::max(result.bound, other.bound),
                std::max(result.least, other.least), result.inverse || other.inverse};
    }
    if (result.typical == 0) result.typical = 1;
    return result;
  }

  Estimate cast(const Node& node) {
    const DType from = node.input_type(0).dtype;
    if (from == DType::boolean) return unit;
    if (size_of(from) == 1) return {1, 255};
    if (from == DType::f16 && !node.input(0)->producer->is("Data"))
      mark(*node.output(), "the model widens it on purpose");
    return is_float(from) ? Estimate{} : Estimate{1, 0x1p31};  // float16 counts exactly only up to 2048
  }

  // The usual gates keep the results within 1. Others may let them grow from step to step.
  static Estimate recurrent(const Node& node) {
    return node.attr<std::string>("gate_functions").empty() ? Estimate{} : Estimate{1, INFINITY};
  }

  Estimate reduce(const Node& node) {
    const Estimate& x = in(node, 0);
    if (node.has_attr("exclusive")) {
      mark(*node.output(), "running totals outgrow the steps between them");
      return {x.typical, INFINITY};  // so that their differences are taken in float32 too
    }
    const auto count = static_cast<double>(node.input_type(0).size()) /
                       std::max(static_cast<double>(node.output()->type.size()), 1.0);
    if (node.is("ReduceSumD")) return {x.typical * std::sqrt(std::max(count, 1.0)), x.bound * count};
    if (node.is("ReduceProdD")) return {1, INFINITY};
    return x;
  }

  Estimate sum_of_products(const Node& node) {
    const double root_depth = std::sqrt(static_cast<double>(depth_of(node)));
    double typical = 1;
    double gain = 1;
    for (const size_t slot : {0, 1}) {
      const Estimate& factor = in(node, slot);
      if (const Weight* weight = node.input(slot)->constant()) {
        if (factor.bound > 0 && factor.bound < tiny) {
          gain *= factor.bound * root_depth;
          demand(node.input(1 - slot), "its tiny weights suggest a very large input", Need::range);
        } else if (const double sampled = sampled_magnitude(*weight) * root_depth; sampled > 8) {
          gain *= sampled;
        }
      } else {
        typical *= factor.typical;
      }
    }
    // A layer of ordinary gain is taken to have been trained for whatever it gets, within reason.
    typical = gain == 1 && typical > tiny && typical < ordinary_bound ? 1 : typical * gain;
    if (node.input(2) != nullptr)
      typical = std::max(typical, in(node, 2).bound > ordinary_bound ? in(node, 2).bound / headroom : 0);
    // Two activations may be alike, and their products then add up instead of cancelling.
    const bool both_vary = node.input(0)->constant() == nullptr && node.input(1)->constant() == nullptr;
    const double alike = both_vary ? 2 * root_depth * std::min(in(node, 0).bound, in(node, 1).bound) : 0;
    return {typical, std::max({ordinary_bound, headroom * typical, alike > half_max ? alike : 0})};
  }

  Estimate scaled(const Node& node, size_t slot, const Estimate& factor) {
    const Estimate& x = in(node, slot);
    if (factor.bound > 0 && factor.bound < half_min_normal) {
      demand(node.input(slot), "its factor is too small for float16", Need::range);
    } else if (factor.typical > half_max) {
      demand(node.input(slot), "its factor is too large for float16");
    }
    if (factor.bound == 0) return {};
    return {x.typical * factor.typical,
            std::max(x.bound * factor.typical, std::min(x.bound, x.typical * headroom) * factor.bound),
            x.least * factor.typical, x.inverse};
  }

  Estimate product_of(const Node& node) {
    const Estimate& a = in(node, 0);
    const Estimate& b = in(node, 1);
    if (node.input(0)->constant() != nullptr) return scaled(node, 1, a);
    if (node.input(1)->constant() != nullptr) return scaled(node, 0, b);
    if (node.input(0) == node.input(1)) return raised(a, 2);
    const double typical = a.typical * b.typical;
    if (a.inverse || b.inverse) return {typical, ordinary_bound * typical};
    return {typical, std::max(a.bound * b.typical, b.bound * a.typical)};
  }

  static Estimate raised(const Estimate& x, double exponent) {
    // By squaring and roots alone, which give the same bits on every machine.
    if (exponent < 0) return inverted(raised(x, -exponent));
    if (exponent > 16) return {1, INFINITY};
    if (exponent < 1) return {std::sqrt(x.typical), std::sqrt(x.bound), std::sqrt(x.least)};
    if (exponent == 1) return x;
    const Estimate rest = raised(x, std::ceil(exponent) - 1);
    return {rest.typical * x.typical, rest.bound * x.bound};
  }

  static Estimate inverted(const Estimate& x) {
    return {1 / x.typical, x.least > 0 ? 1 / x.least : INFINITY, 0, true};
  }

  Estimate quotient_of(const Node& node) {
    const Estimate& b = in(node, 1);
    if (const Weight* divisor = node.input(1)->constant()) {
      Floats reciprocals = divisor->floats();
      for (float& value : reciprocals) value = 1 / value;
      const Estimate factor = measure(Weight::list(std::move(reciprocals)));
      if (factor.bound > 1 / half_min_normal) mark(*node.input(1), "its values are too small for float16");
      return scaled(node, 0, factor);
    }
    const double typical = in(node, 0).typical / b.typical;
    return {typical, ordinary_bound * typical};
  }

  // A small positive number that is added, or that is the lower limit, is there to keep a value from zero.
  Estimate guarded(const Node& node, Estimate result) {
    for (size_t slot = 0; slot < 2; ++slot) {
      const Weight* epsilon = scalar(node, slot);
      if (epsilon == nullptr || !(epsilon->at(0) > 0) || !must_not_be_zero(*node.output())) continue;
      result.least = std::max(result.least, epsilon->at(0));
      if (result.least < half_min_normal) demand(node.input(1 - slot), "", Need::small_sums);
    }
    return result;
  }

  Estimate elementwise(const Node& node) {
    const auto limited = [&](double limit) {
      return Estimate{std::min(in(node, 0).typical, limit > 0 ? limit : 1), limit};
    };
    using enum Function;
    switch (def_of(node).function) {
      case sigmoid:
      case hard_sigmoid:
      case softsign:
      case sign: return unit;
      case Function::tanh:
      case Function::erf: return limited(1);
      case Function::sin:
      case Function::cos:
      case Function::tan: demand(node.input(0), "an angle needs all its digits"); return unit;
      case Function::floor:
      case Function::ceil:
      case Function::round:
      case modulo:
      case floor_modulo: demand(node.input(0), "it is rounded to whole numbers"); return largest_input(node);
      case Function::log:
      case Function::log1p:
        demand(node.input(0), "its logarithm is taken, so its small values count");
        return {};
      case Function::exp:
      case Function::expm1:
      case Function::sinh:
      case Function::cosh: return {1, in(node, 0).bound < 7 ? ordinary_bound : INFINITY};
      case relu6: return limited(6);
      case clip: return guarded(node, limited(std::max(in(node, 1).bound, in(node, 2).bound)));
      case add:
      case maximum: return guarded(node, largest_input(node));
      case square: return raised(in(node, 0), 2);
      case Function::sqrt: return raised(in(node, 0), 0.5);
      case rsqrt: return raised(in(node, 0), -0.5);
      case reciprocal: return inverted(in(node, 0));
      case power:
        return scalar(node, 1) != nullptr && std::isfinite(scalar(node, 1)->at(0))
                   ? raised(in(node, 0), scalar(node, 1)->at(0))
                   : Estimate{1, INFINITY};
      case Function::multiply: return product_of(node);
      case Function::divide: return quotient_of(node);
      case multiply_add: {  // mostly a BatchNorm, whose result is of ordinary size
        const double typical = product_of(node).typical;
        return {typical > tiny && typical < ordinary_bound ? 1 : typical,
                std::max({ordinary_bound, headroom * typical, in(node, 2).bound})};
      }
      case batch_norm: return {};
      default: return largest_input(node);
    }
  }

  const Graph& graph_;
  bool read_all_;
  std::vector<Estimate> estimates_;
  std::vector<Misfit> misfits_;
  const Node* current_ = nullptr;
  std::vector<std::pair<const Value*, Need>> demands_;
};

}  // namespace

std::vector<Misfit> find_misfits(const Graph& graph, bool read_all_weights) {
  return Analysis(graph, read_all_weights).run();
}

bool suits_half(const Weight& weight, float peak) {
  return !is_trusted(weight) || peak == 0 || (peak >= tiny && peak <= huge_weight);
}

}  // namespace omforge
