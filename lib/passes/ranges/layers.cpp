// What constants, layers, reductions and moves do to the size of values.
#include "ops/attention.h"
#include "ops/cube.h"
#include "ops/quantize.h"
#include "passes/magnitude.h"
#include "passes/ranges/analysis.h"

namespace omforge::value_ranges {
namespace {

double usual_count(const Dims& dims) {
  double count = 1;
  for (const Dim& dim : dims) count *= static_cast<double>(usual_size(dim));
  return count;
}

bool only_adds_to_a_sum(const Value& value) {
  if (value.uses.size() != 1) return false;
  const Node& user = *value.uses.front().node;
  if (kind_of(user) == Kind::view) return only_adds_to_a_sum(*user.output());
  return user.is("Add") && std::ranges::all_of(user.inputs(), varies);
}

}  // namespace

// A quantiser's scale tells the range of its input.
void Analysis::guard_steps(const Node& node) {
  const double step = 1 / std::abs(scale_of(node));
  if (step < half_min_normal / 64 || 255 * step > half_max)
    demand(node, 0, "its scale shows values outside float16's range", Need::range);
}

double Analysis::scale_of(const Node& node) {
  const double scale = node.attr<float>("scale");
  return node.attr<bool>("sqrt_mode") ? scale * scale : scale;
}

Estimate Analysis::decoded(const Node& node) {
  constexpr double typical_code = 32;
  if (node.is("AscendAntiQuant")) {
    const double step = std::abs(scale_of(node));
    return {settled(typical_code * step), step * (128 + std::abs(node.attr<float>("offset")))};
  }
  if (!node.is("AscendDequant") || node.input(1)->constant() == nullptr) return unbounded;
  Floats scales;
  for (const ScaleWord& word : scale_words_of(node)) scales.push_back(word.scale);
  const Node& layer = *node.input(0)->producer;
  if (!is_cube(layer)) return unbounded;
  const double typical_sum = typical_code * typical_code * std::sqrt(static_cast<double>(depth_of(layer)));
  const double typical = typical_sum * measure(Weight::list(std::move(scales))).typical;
  return of_size(typical > modest ? typical : settled(typical));
}

Estimate Analysis::constant(const Value& value) const {
  const Weight& weight = *value.constant();
  const bool is_table = is_trusted(weight) && std::ranges::all_of(value.uses, [](const Use& use) {
                          return reads_table(*use.node);
                        });
  if (is_table && !read_all_) return unit;
  // What would have been trusted rightly counts the same either way, so reading it changes nothing else.
  const Magnitude size = measure(weight);
  return is_table && suits_half(weight, static_cast<float>(size.peak))
             ? unit
             : Estimate{size.typical, size.peak, size.least};
}

Estimate Analysis::largest_input(const Node& node) const {
  Estimate result{0, 0};
  for (const Value* input : node.inputs()) {
    if (input == nullptr || input->type.dtype != DType::f32) continue;
    const Estimate& other = estimates_[input->id];
    // The ordinary constants in a sum or a maximum say little about what it is usually like.
    const bool telling = varies(input) || other.bound > ordinary_bound || node.is("GatherV2");
    result = {std::max(result.typical, telling ? other.typical : 0), std::max(result.bound, other.bound),
              std::max(result.least, varies(input) ? other.least : 0), result.inverse || other.inverse};
  }
  if (result.typical == 0) result.typical = 1;
  return result;
}

Estimate Analysis::move(const Node& node) {
  if (node.is("TopK")) demand(node, 0, "rounding would change the order of its values");
  if (node.is("BatchMultiClassNonMaxSuppression")) {
    for (const size_t slot : {0, 1}) demand(node, slot, "rounding would change which boxes it takes");
  }
  const std::string reduction = node.has_attr("reduction") ? node.attr<std::string>("reduction") : "";
  if (reduction == "add" || reduction == "mul") mark(*node.output(), "it keeps running totals in its result");
  return largest_input(node);
}

Estimate Analysis::normalize(const Node& node) {
  if (!learned_[node.output()->id])
    demand(node, 0, "its inputs may differ little from their mean", Need::terms);
  if (node.is("SoftmaxV2")) return unit;
  if (is_attention(node)) return {in(node, 2).typical, in(node, 2).bound};  // a mean of its values
  amplifies(node, 0);
  if (node.input(1) == nullptr || varies(node.input(1))) return {};
  // A factor or offset that is far from 1 tells of a scale, as it would after the node.
  const Estimate& factor = in(node, 1);
  const bool ordinary = factor.bound == 0 || (factor.typical > tiny && factor.typical < modest);
  Estimate result = ordinary ? Estimate{} : of_size(factor.typical);
  result.bound = std::max(result.bound, modest * factor.bound);
  if (node.input(2) != nullptr) result.bound = std::max(result.bound, 2 * in(node, 2).bound);
  return result;
}

Estimate Analysis::cast(const Node& node) {
  const DType from = node.input_type(0).dtype;
  if (from == DType::boolean) return unit;
  if (size_of(from) == 1) return {1, 255};
  if (from == DType::f16 && !node.input(0)->producer->is("Data"))
    mark(*node.output(), "the model widens it on purpose");
  return is_float(from) ? Estimate{} : Estimate{1, 0x1p31};  // float16 counts exactly only up to 2048
}

Estimate Analysis::reduce(const Node& node) {
  const Estimate& x = in(node, 0);
  if (node.has_attr("exclusive")) {
    mark(*node.output(), "running totals outgrow the steps between them");
    return {x.typical, INFINITY};  // so that their differences are taken in float32 too
  }
  const double count =
      usual_count(node.input_type(0).dims) / std::max(usual_count(node.output()->type.dims), 1.0);
  if (node.is("ReduceSumD")) return {x.typical * std::sqrt(std::max(count, 1.0)), x.bound * count};
  return node.is("ReduceProdD") ? unbounded : x;
}

// Before any training, a filter may take differences, a bias may move the origin to where the points are, and
// a large product may hold all the terms of a distance.
void Analysis::guard_raw_sums(const Node& node, const Estimate& sum) {
  if (learned_[node.output()->id]) return;
  const bool large_offset = node.input(2) != nullptr && in(node, 2).bound > modest;
  if (!large_offset && sum.bound <= half_max && !takes_differences(node)) return;
  for (const size_t slot : {0, 1}) demand(node, slot, "its terms may nearly cancel", Need::terms);
}

Estimate Analysis::sum_of_products(const Node& node) {
  const double root_depth = std::sqrt(static_cast<double>(depth_of(node)));
  Estimate result = both_vary(node) ? correlation(node, root_depth)
                                    : layer(node, varies(node.input(0)) ? 0 : 1, root_depth);
  guard_raw_sums(node, result);
  if (node.input(2) == nullptr || in(node, 2).bound == 0) return result;
  const Estimate& bias = in(node, 2);
  result.typical = std::max(
      result.typical, bias.bound > ordinary_bound ? bias.bound / headroom : std::min(bias.typical, 1.0));
  result.bound = std::max(result.bound, 2 * bias.bound);
  return result;
}

// Two activations may be alike, and their products then add up instead of cancelling.
Estimate Analysis::correlation(const Node& node, double root_depth) const {
  const Estimate& a = in(node, 0);
  const Estimate& b = in(node, 1);
  const double smaller = std::min(a.bound, b.bound);
  const double alike =
      at_edge(node) && smaller > 1 ? a.bound * b.bound * root_depth : 2 * root_depth * smaller;
  Estimate result = of_size(settled(a.typical * b.typical));
  if (alike > half_max) result.bound = std::max(result.bound, alike);
  return result;
}

Estimate Analysis::layer(const Node& node, size_t data_slot, double root_depth) {
  const Estimate& x = in(node, data_slot);
  const Estimate& weights = in(node, 1 - data_slot);
  if (weights.bound > 0 && weights.bound < tiny) {
    demand(node, data_slot, "its tiny weights suggest a very large input", Need::range);
    return of_size(x.typical * weights.bound * root_depth);
  }
  const auto [size, even] = sample(*node.input(1 - data_slot)->constant());
  const double gain = size * root_depth;
  const double typical = gain > 0 && (even || gain > large_gain) ? x.typical * gain : settled(x.typical);
  if (typical > modest * x.typical) amplifies(node, data_slot);
  Estimate result = of_size(typical);
  const bool is_raw = !learned_[node.input(data_slot)->id];  // as for a camera's matrix
  if (is_raw && weights.bound > 4 * modest && at_edge(node))
    result.bound = std::max(result.bound, x.bound * weights.bound);
  // A running sum that only norms read can be of any size at no cost in training. With a gain like this, a
  // few of its channels have usually become thousands of times the rest.
  if (!is_raw && !even && gain > large_gain && only_adds_to_a_sum(*node.output()))
    result.bound = std::max(result.bound, x.bound * gain * large_gain);
  return result;
}

}  // namespace omforge::value_ranges
