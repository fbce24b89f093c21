// Elementwise operators and reductions.
#include <cfloat>
#include <cmath>
#include <numbers>

#include "import/forms.h"
#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

Values same(SourceNode& n) { return {n.add(n.op_type(), n.inputs())}; }

template <OpName op>
Values renamed(SourceNode& n) {
  return {n.add(op.text, n.inputs())};
}

// An operator of any number of inputs, as a chain of one that takes two.
template <OpName op>
Values chained(SourceNode& n) {
  Value* result = n.inputs().front();
  for (size_t slot = 1; slot < n.inputs().size(); ++slot) result = n.add(op.text, {result, n.input(slot)});
  return {result};
}

Values mean(SourceNode& n) { return {n.term(chained<"Add">(n)[0]) / n.inputs().size()}; }

Values power(SourceNode& n) {
  Value* const base = n.input(0);
  Value* const exponent = n.input(1);
  const Weight* fixed = exponent->constant();
  if (fixed != nullptr && fixed->size() == 1 && n.rank(1) <= n.rank(0) && fixed->at(0) == 2)
    return {n.add("Square", {base})};
  const DType dtype =
      !is_float(base->type.dtype) && is_float(exponent->type.dtype) ? DType::f64 : base->type.dtype;
  return {n.cast(n.add("Pow", {n.cast(base, dtype), n.cast(exponent, dtype)}), base->type.dtype)};
}

Values modulo(SourceNode& n) { return {n.add(n.flag("fmod") ? "Mod" : "FloorMod", n.inputs())}; }
Values bit_shift(SourceNode& n) {
  return {n.add(n.text("direction", "") == "LEFT" ? "LeftShift" : "RightShift", n.inputs())};
}

Values is_inf(SourceNode& n) {
  Value* result = n.add("IsInf", {n.input()});
  if (!n.flag("detect_negative", true)) result = n.add("LogicalAnd", {result, n.in(0).then("Greater", 0)});
  if (!n.flag("detect_positive", true)) result = n.add("LogicalAnd", {result, n.in(0).then("Less", 0)});
  return {result};
}

// Whether a bound is missing, or at least this far out on its side.
bool is_beyond(const Value* bound, double limit) {
  return bound == nullptr ||
         (bound->constant() && (limit < 0 ? -1 : 1) * bound->constant()->at(0) >= std::abs(limit));
}

Value* clip_bound(SourceNode& n, Bytes name, size_t slot) {
  Value* const bound = n.has(name) ? n.scalar_like(n.real(name, 0), n.input()) : n.optional_input(slot);
  return bound == nullptr || product(bound->type.dims) == 0 ? nullptr : n.reshape(bound, {});
}

Values clip(SourceNode& n) {
  Value* low = clip_bound(n, "min", 1);
  Value* high = clip_bound(n, "max", 2);
  // Beside a real bound, exporters write a missing one as the largest float, which float16 could not hold.
  // Alone, such bounds are there to replace infinities.
  const double limit = is_beyond(low, -FLT_MAX) && is_beyond(high, FLT_MAX) ? INFINITY : FLT_MAX;
  if (is_beyond(low, -limit)) low = nullptr;
  if (is_beyond(high, limit)) high = nullptr;
  const auto is = [](const Value* bound, double number) {
    return bound->constant() && bound->constant()->at(0) == number;
  };
  if (low == nullptr) return {high == nullptr ? n.input() : n.add("Minimum", {n.input(), high})};
  if (high == nullptr) return {n.add("Maximum", {n.input(), low})};
  return {is(low, 0) && is(high, 6) ? n.add("Relu6", {n.input()})
                                    : n.add("ClipByValue", {n.input(), low, high})};
}

Values leaky_relu(SourceNode& n) {
  return {n.add("LeakyRelu", {n.input()}, {{"negative_slope", n.real("alpha", 0.01F)}})};
}
Values elu(SourceNode& n) { return {n.add("Elu", {n.input()}, {{"alpha", n.real("alpha", 1)}})}; }

Values selu(SourceNode& n) {
  return {n.add("Elu", {n.input()},
                {{"alpha", n.real("alpha", 1.6732632F)}, {"scale", n.real("gamma", 1.050701F)}})};
}

Values celu(SourceNode& n) {
  const float alpha = n.real("alpha", 1);
  return {n.add("Elu", {n.input()}, {{"alpha", alpha}, {"input_scale", 1 / alpha}})};
}

Values hard_sigmoid(SourceNode& n) {
  return {
      n.add("HardSigmoid", {n.input()}, {{"alpha", n.real("alpha", 0.2F)}, {"beta", n.real("beta", 0.5F)}})};
}

Values thresholded_relu(SourceNode& n) {
  const Term x = n.in(0);
  return {x.where(x.then("Greater", n.real("alpha", 1)), 0)};
}

// In floats, since the bias and the threshold of integers need not be whole.
Values shrink(SourceNode& n) { return {shrunk(n.in(0), n.real("lambd", 0.5F), n.real("bias", 0))}; }

Values swish(SourceNode& n) {
  const Term x = n.in(0);
  const float alpha = n.real("alpha", 1);
  return {x * (alpha == 1 ? x : x * alpha).then("Sigmoid")};
}

// The vendor's Gelu is an approximation of its own, so both of ONNX's forms are spelt out.
Values gelu(SourceNode& n) {
  constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Term x = n.in(0);
  const Term gate = n.text("approximate", "none") == "tanh"
                        ? (x * (x.then("Square") * (0.044715 * slope) + slope)).then("Tanh")
                        : (x * (1 / std::numbers::sqrt2)).then("Erf");
  return {x * gate.then("FusedMulAdd", 0.5, 0.5)};
}

template <Values (*activation)(SourceNode&)>
Values gated(SourceNode& n) {
  return {n.term(activation(n)[0]) * n.input(1)};
}

Ints reduced_axes(const SourceNode& n) {
  const bool none = n.optional_input(1) != nullptr && product(n.shape(1)) == 0;
  Ints axes = none ? Ints{} : n.argument("axes", 1).value_or(Ints{});
  if (axes.empty() && !n.flag("noop_with_empty_axes")) return count_up(0, n.rank());
  for (int64_t& axis : axes) axis = axis_in(axis, n.rank());
  return axes;
}

// A reduction with an optional function before it, and another after.
template <OpName kind, OpName before = "", OpName after = "">
Values reduce(SourceNode& n) {
  const auto apply = [&](std::string_view op, Value* x) { return op.empty() ? x : n.add(op, {x}); };
  const DType dtype = n.input()->type.dtype;
  Value* x = n.input();
  if (after.text[0] != 0 && !is_float(dtype)) x = n.cast(x, DType::f64);
  x = n.reduce(kind.text, apply(before.text, x), reduced_axes(n), n.flag("keepdims", true));
  return {n.cast(apply(after.text, x), dtype)};
}

Values reduce_log_sum_exp(SourceNode& n) {
  return {log_sum_exp(n.in(0), reduced_axes(n), n.flag("keepdims", true))};
}

template <OpName op>
Values find_extreme(SourceNode& n) {
  const int64_t axis = n.axis(0);
  Dims sizes = n.shape();
  const bool last = n.flag("select_last_index");  // which is the first from the other end
  Value* const x = last ? n.slice(n.input(), axis, {-1, -1 - sizes[axis]}, -1) : n.input();
  Value* place = n.add(op.text, {x, n.scalar(static_cast<double>(axis), DType::i64)});
  if (last) place = n.add("Sub", {n.dim(sizes[axis] - 1), place});
  sizes[axis] = 1;
  return {n.flag("keepdims", true) ? n.reshape(place, sizes) : place};
}

template <OpName op>
Values running(SourceNode& n) {
  const int64_t axis =
      n.optional_input(1) != nullptr ? axis_in(truncate<int64_t>(n.fixed_scalar(1)), n.rank()) : n.axis(0);
  return {n.add(op.text, {n.input()},
                {{"axis", axis}, {"exclusive", n.flag("exclusive")}, {"reverse", n.flag("reverse")}})};
}

// clang-format off
constexpr Importer importers[] = {
    {"Abs", same}, {"Acos", same}, {"Acosh", same}, {"Add", same}, {"Asin", same}, {"Asinh", same},
    {"Atan", same}, {"Atanh", same}, {"BitwiseAnd", same}, {"BitwiseOr", same}, {"BitwiseXor", same},
    {"Ceil", same}, {"Cos", same}, {"Cosh", same}, {"Equal", same}, {"Erf", same}, {"Exp", same},
    {"Expm1", same}, {"Log1p", same},
    {"Floor", same}, {"Greater", same}, {"HardSwish", same}, {"Less", same}, {"Log", same}, {"Mish", same},
    {"Mul", same}, {"Neg", same}, {"PRelu", same}, {"Reciprocal", same}, {"Relu", same}, {"Round", same},
    {"Sigmoid", same}, {"Sign", same}, {"Sin", same}, {"Sinh", same}, {"Softplus", same}, {"Softsign", same},
    {"Sqrt", same}, {"Sub", same}, {"Tan", same}, {"Tanh", same},

    {"And", renamed<"LogicalAnd">},
    {"BitwiseNot", renamed<"Invert">},
    {"Div", renamed<"RealDiv">},
    {"GreaterOrEqual", renamed<"GreaterEqual">},
    {"IsNaN", renamed<"IsNan">},
    {"LessOrEqual", renamed<"LessEqual">},
    {"Not", renamed<"LogicalNot">},
    {"Or", renamed<"LogicalOr">},
    {"Where", renamed<"SelectV2">},
    {"Xor", renamed<"NotEqual">},
    {"Max", chained<"Maximum">},
    {"Min", chained<"Minimum">},
    {"Sum", chained<"Add">},

    {"BitShift", bit_shift}, {"Celu", celu}, {"Clip", clip}, {"Elu", elu}, {"Gelu", gelu},
    {"HardSigmoid", hard_sigmoid}, {"IsInf", is_inf}, {"LeakyRelu", leaky_relu}, {"Mean", widened<mean>},
    {"Mod", modulo}, {"Pow", power}, {"Selu", selu}, {"Shrink", shrink}, {"Swish", swish},
    {"ThresholdedRelu", thresholded_relu}, {"GeGLU", widened<gated<gelu>>}, {"SwiGLU", gated<swish>},

    {"ArgMax", find_extreme<"ArgMaxV2">},
    {"ArgMin", find_extreme<"ArgMin">},
    {"CumProd", running<"CumprodD">},
    {"CumSum", running<"CumsumD">},
    {"LogCumSumExp", running<"CumulativeLogsumexpD">},
    {"ReduceL1", reduce<"Sum", "Abs">},
    {"ReduceL2", widened<reduce<"Sum", "Square", "Sqrt">>},
    {"ReduceLogSum", widened<reduce<"Sum", "", "Log">>},
    {"ReduceLogSumExp", widened<reduce_log_sum_exp>},
    {"ReduceMax", reduce<"Max">},
    {"ReduceMean", reduce<"Mean">},
    {"ReduceMin", reduce<"Min">},
    {"ReduceProd", reduce<"Prod">},
    {"ReduceSum", reduce<"Sum">},
    {"ReduceSumSquare", reduce<"Sum", "Square">},
};
// clang-format on

}  // namespace

std::span<const Importer> math_importers() { return importers; }

}  // namespace omforge::onnx
