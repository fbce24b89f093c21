// Operators that combine the elements of an axis, where the spare ones must count for nothing.
#include <cmath>

#include "exec/fixed_forms.h"
#include "ops/attention.h"
#include "ops/cube.h"
#include "passes/bound/padding.h"

namespace omforge::bound {
namespace {

// What changes no result.
constexpr double zero = 0, one = 1, lowest = -INFINITY, highest = INFINITY;

Ints axes_of(const Node& node) {
  if (node.has_attr("axis")) return {node.attr<int64_t>("axis")};
  return node.has_attr("axes") ? node.attr<Ints>("axes") : constant_ints(node, 1);
}

template <const double& neutral>
Values combined(Padding& p) {
  return p.same({p.masked(0, neutral, axes_of(p.node)), p.in(1)});
}

// In float16 the sum, or the count, could overflow where the mean does not.
Values mean(Padding& p) {
  const Ints axes = axes_of(p.node);
  const DType dtype = p.in()->type.dtype;
  const DType wide = is_float(dtype) && size_of(dtype) == 2 ? DType::f32 : dtype;
  Dim count = 1;
  for (const int64_t axis : axes) count = count * p.dims_in()[axis_in(axis, p.in()->type.rank())];
  const Term sum = p.masked(0, 0, axes).cast(wide).reduce("Sum", axes, p.node.attr<bool>("keep_dims"));
  return {(sum / p.size(count).cast(wide).reshape({})).cast(dtype)};
}

Values top(Padding& p) {
  const int64_t axis = axis_in(p.node.attr<int64_t>("dim"), p.in()->type.rank());
  const int64_t k = std::min(p.dims_out()[axis].bounds().high, p.in().size(axis));
  const Term x = p.masked(0, p.node.attr<bool>("largest") ? lowest : highest, {axis});
  return p.same({x, p.cast(p.ints({k}), DType::i32)});
}

Values non_zero(Padding& p) {
  const auto [rows, count] = padded_search(p, p.node, {p.masked(0, 0)});
  const bool turned = p.node.attr<bool>("transpose");
  p.define(p.dims_out()[turned ? 1 : 0], count);
  return {(turned ? p.term(rows).transposed() : p.term(rows)).cast(p.node.output()->type.dtype)};
}

Values best_boxes(Padding& p) {
  const Term scores = p.masked(1, lowest);
  Values inputs = p.inputs();
  inputs[0] = p.resized(p.resized(p.resized(p.in(), 0, scores.size(0)), 1, scores.size(2)), 2, 4);
  inputs[1] = scores;
  const auto [rows, count] = padded_search(p, p.node, inputs);
  p.define(p.dims_out()[0], count);
  return {rows};
}

Values product(Padding& p) {
  const auto depth_axis = [&](size_t slot) {
    return p.in(slot)->type.rank() - (transposes(p.node, slot) == (slot == 0) ? 2 : 1);
  };
  const auto factor = [&](size_t slot, int64_t zero_point) {
    Dims dims = p.dims_out();
    std::copy_n(p.dims_in(slot).end() - 2, 2, dims.end() - 2);
    return p.masked(p.stretched(slot, dims), p.dims_in(slot), static_cast<double>(zero_point),
                    {depth_axis(slot)});
  };
  Values inputs = p.inputs();
  const Term left = factor(0, p.node.attr<int64_t>("offset_x"));
  inputs[0] = left;
  inputs[1] = p.resized(factor(1, 0), depth_axis(1), left.size(depth_axis(0)));
  return p.same(inputs);
}

// A spare key gets a bias that hides it. It and its value are cleared too, since they may be NaN.
Values attention(Padding& p) {
  const Dims scores = score_dims(p.node);
  const Dim& keys = scores[3];
  const auto& layout = p.node.attr<std::string>("input_layout");
  const auto operand = [&](size_t slot, const Dim& length) {
    Dims dims = p.dims_in(slot);
    need(dims.back().known() || !layout.ends_with('H'), "its heads lie side by side, and vary in size");
    dims[layout.find('B')] = p.dims_out()[layout.find('B')];
    dims[layout.find('S')] = length;
    return p.masked(p.stretched(slot, dims), dims, 0);
  };
  const Term queries = operand(0, scores[2]);
  Term bias = p.node.input(3) != nullptr ? p.stretched(3, scores) : p.term(p.scalar_like(0, queries));
  bias = bias.where(p.places(keys.bounds().high).then("Less", p.size(keys)), lowest);
  const Term key_rows = p.resized(operand(1, keys), queries->type.rank() - 1, queries.size(-1));
  const Term y = p.term(p.same({queries, key_rows, operand(2, keys), bias})[0]);
  return {keys.bounds().low > 0 ? y : y.where(p.size(keys).then("Greater", 0), 0)};
}

constexpr Form forms[] = {
    {"ArgMaxV2", combined<lowest>},
    {"ArgMin", combined<highest>},
    {"BatchMatMulV2", product},
    {"CumprodD", combined<one>},
    {"CumsumD", combined<zero>},
    {"CumulativeLogsumexpD", combined<lowest>},
    {"LogSoftmaxV2", combined<lowest>},
    {"MatMulV2", product},
    {"NonMaxSuppressionV6", best_boxes},
    {"NonZero", non_zero},
    {"PromptFlashAttention", attention},
    {"ReduceMaxD", combined<lowest>},
    {"ReduceMeanD", mean},
    {"ReduceMinD", combined<highest>},
    {"ReduceProdD", combined<one>},
    {"ReduceSumD", combined<zero>},
    {"SoftmaxV2", combined<lowest>},
    {"TopK", top},
};

}  // namespace

std::span<const Form> sum_forms() { return forms; }

}  // namespace omforge::bound
