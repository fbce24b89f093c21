#include "passes/ranges/idioms.h"

#include <cmath>

#include "ops/cube.h"
#include "ops/op.h"

namespace omforge::value_ranges {
namespace {

using Nodes = std::vector<const Node*>;

constexpr int most_steps = 8;  // between the parts of a formula
// Beyond this come the resamplers and transforms of audio, which cost more.
constexpr int64_t longest_side = 64;
constexpr int64_t most_taps = 1024;
constexpr int64_t point_size = 4;

// Whether the taps read the same from either end, or the same but for their sign.
bool is_symmetric(std::span<const float> taps) {
  while (!taps.empty() && taps.front() == 0) taps = taps.subspan(1);
  while (!taps.empty() && taps.back() == 0) taps = taps.first(taps.size() - 1);
  const auto mirrors = [&](float sign) {
    return std::equal(taps.begin(), taps.end(), taps.rbegin(),
                      [&](float a, float b) { return std::abs(a - sign * b) <= 1e-5F * std::abs(a); });
  };
  return taps.size() > 1 && (mirrors(1) || mirrors(-1));
}

// Those that make a convolution's first channel, which stands for all. None if they are many.
Floats first_taps(const Node& node) {
  if (kind_of(node) != Kind::convolution || is_transposed_convolution(node)) return {};
  const Weight* filter = node.input(1)->constant();
  if (filter == nullptr || filter->size() == 0 || depth_of(node) > most_taps) return {};
  if (std::ranges::max(std::span(filter->dims()).subspan(2)) > longest_side) return {};
  Floats taps(depth_of(node));
  filter->cast(DType::f32).write({0, std::ssize(taps)}, reinterpret_cast<std::byte*>(taps.data()));
  return taps;
}

// Training never makes a filter exactly symmetric.
bool is_fixed_filter(const Node& node) { return is_symmetric(first_taps(node)); }

bool adds(const Node& node) { return node.is("Add") || node.is("Sub"); }

// The input that a node only moves, scales or shifts, if that is all it does. A divisor may be a count.
const Value* passed_on(const Node& node) {
  const Kind kind = kind_of(node);
  if (kind != Kind::view && kind != Kind::move && kind != Kind::elementwise) return nullptr;
  if (kind != Kind::elementwise || node.is("Neg") || node.is("RealDiv")) return node.input(0);
  const bool is_linear = adds(node) || node.is("Mul") || (node.is("FusedMulAdd") && !varies(node.input(2)));
  return is_linear && !both_vary(node) ? node.input(varies(node.input(0)) ? 0 : 1) : nullptr;
}

// The last node that did more than that to a value.
const Node& origin_of(const Value* value) {
  for (int step = 0; step < most_steps; ++step) {
    const Value* const earlier = passed_on(*value->producer);
    if (earlier == nullptr) break;
    value = earlier;
  }
  return *value->producer;
}

bool correlates(const Node& node) { return kind_of(node) == Kind::product && both_vary(node); }

bool multiplies(const Node& node) { return squares(node) || (node.is("Mul") && both_vary(node)); }

bool averages(const Node& node) {
  return node.is("ReduceMeanD") || node.is("ReduceSumD") || node.op->name.starts_with("AvgPool") ||
         is_fixed_filter(node);
}

// A matrix product is a mean too where one side is weights that were computed, as attention's are.
Nodes variance_of(const Node& difference, size_t means_slot) {
  const Node& product = origin_of(difference.input(means_slot));
  const bool fits = difference.is("Sub") ? multiplies(product) || correlates(product) : squares(product);
  if (!fits) return {};
  Nodes nodes{&origin_of(difference.input(1 - means_slot))};
  for (const Value* factor : product.inputs()) {
    if (varies(factor)) nodes.push_back(&origin_of(factor));
  }
  const auto is_mean = [](const Node* node) { return correlates(*node) || averages(*node); };
  if (!std::ranges::all_of(nodes, is_mean)) return {};
  nodes.insert(nodes.end(), {&product, &difference});
  return nodes;
}

// The three terms come in any order, so one may stand beside the sum of the other two.
template <class Test>
const Node* find_term(const Node& sum, Test test, bool nested = false) {
  for (const Value* input : sum.inputs()) {
    const Node& term = origin_of(input);
    if (test(term)) return &term;
    const Node* const inner = !nested && adds(term) ? find_term(term, test, true) : nullptr;
    if (inner != nullptr) return inner;
  }
  return nullptr;
}

Nodes distance_of(const Node& sum) {
  const auto is_squared_length = [](const Node& term) {
    return kind_of(term) == Kind::reduce && squares(origin_of(term.input(0)));
  };
  if (find_term(sum, is_squared_length) == nullptr) return {};
  const auto is_cross_term = [](const Node& term) { return kind_of(term) == Kind::product; };
  const Node* const cross = find_term(sum, is_cross_term);
  if (cross == nullptr) return {};
  Nodes nodes{cross, &sum};
  for (const Value* input : sum.inputs()) {
    if (const Node& term = origin_of(input); adds(term)) nodes.push_back(&term);
  }
  return nodes;
}

}  // namespace

bool squares(const Node& node) {
  if (node.is("Square") || (node.is("Mul") && node.input(0) == node.input(1))) return true;
  const Weight* exponent = node.is("Pow") ? node.input(1)->constant() : nullptr;
  return exponent != nullptr && exponent->size() == 1 && exponent->at(0) == 2;
}

bool is_designed(const Node& node) {
  if (!transforms_points(node)) return is_fixed_filter(node);
  const Weight* matrix = node.input(varies(node.input(0)) ? 1 : 0)->constant();
  return matrix != nullptr && matrix->size() <= point_size * point_size;
}

bool takes_differences(const Node& node) {
  const Floats taps = first_taps(node);
  double sum = 0, size = 0;
  for (const float tap : taps) {
    sum += tap;
    size += std::abs(tap);
  }
  return is_symmetric(taps) && std::abs(sum) < size / 100;
}

bool transforms_points(const Node& node) {
  return kind_of(node) == Kind::product && depth_of(node) <= point_size;
}

bool is_squashed(const Value& value) {
  const Node& node = origin_of(&value);
  return node.is("Sigmoid") || node.is("HardSigmoid") || node.is("Tanh") || node.is("SoftmaxV2");
}

Nodes cancelling_moments(const Node& node) {
  if (!both_vary(node)) return {};
  for (const size_t means_slot : {1, 0}) {
    Nodes nodes = variance_of(node, means_slot);
    if (!nodes.empty()) return nodes;
  }
  return distance_of(node);
}

// The weights of a mean have to add up to 1, or the two terms differ by that alone.
bool builds_moments(const Node& node) {
  return passed_on(node) != nullptr || multiplies(node) || averages(node) || node.is("SoftmaxV2");
}

}  // namespace omforge::value_ranges
