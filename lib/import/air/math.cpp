// Activations, arithmetic and reductions.
#include <cmath>

#include "import/air/node.h"
#include "import/forms.h"

namespace omforge::air {
namespace {

// Another input, in the type of the first.
Term like_first(SourceNode& n, size_t slot) { return n.in(slot).cast(n.dtype()); }

Term affine(SourceNode& n) {
  const Term x = times(n.in(0), n.real("scale", 1));
  return n.real("shift", 0) == 0 ? x : x + n.real("shift", 0);
}

Values exponential(SourceNode& n) { return {exponential_of(affine(n), n.real("base", -1))}; }
Values logarithm(SourceNode& n) { return {logarithm_of(affine(n), n.real("base", -1))}; }
Values power(SourceNode& n) { return {affine(n).then("Pow", n.real("power", 1))}; }

// A list of slopes is one for each channel.
Values prelu(SourceNode& n) {
  Dims slopes = n.shape(1);
  if (slopes.size() == 1 && n.rank() > 2 && !channels_are_last(n, false) &&
      may_equal(slopes[0], n.shape()[1]))
    slopes.resize(n.rank() - 1, 1);
  return {n.in(0).then("PRelu", like_first(n, 1).reshape(slopes))};
}

Values gelu(SourceNode& n) {
  return {n.add("Gelu", {n.input()}, {{"by_erf", n.text("approximate", "none") == "none"}})};
}

Values fast_gelu(SourceNode& n) { return {n.add("Swish", {n.input()}, {{"scale", 1.702F}})}; }

Values celu(SourceNode& n) {
  const Term below = (n.in(0) / n.real("alpha2", 1)).then("Expm1") * n.real("alpha1", 1);
  return {(n.in(0) * n.real("alpha3", 1)).where(n.in(0).then("GreaterEqual", 0), below)};
}

Values shrink(SourceNode& n) { return {shrunk(n.in(0), n.real("lambd", 0.5F), n.real("bias", 0))}; }

Values gated(SourceNode& n) {
  const int64_t axis = axis_in(n.integer("dim", -1), n.rank());
  const Values halves = n.split(n.input(), axis, Dims(2, n.shape()[axis] / 2));
  return {n.term(halves[0]) * n.term(halves[1]).then("Sigmoid")};
}

Values log_sigmoid(SourceNode& n) { return {-(-n.in(0)).then("Softplus")}; }
Values softplus(SourceNode& n) {
  return {(n.in(0) * n.real("beta", 1)).then("Softplus") / n.real("beta", 1)};
}
Values step(SourceNode& n) { return {n.in(0).then("Greater", n.real("threshold", 0)).cast(n.dtype())}; }

Values threshold(SourceNode& n) {
  const Term above = n.in(0).then("Greater", like_first(n, 1));
  return {has_input(n, 2) ? n.in(0).where(above, like_first(n, 2)) : n.in(0).where(above, 0)};
}

Values truncated(SourceNode& n) { return {n.in(0).then("Abs").then("Floor") * n.in(0).then("Sign")}; }
Values add_number(SourceNode& n) { return {n.in(0) + n.real("value", 0)}; }
Values times_number(SourceNode& n) { return {n.in(0) * n.real("value", 0)}; }
Values cast_like(SourceNode& n) { return {n.in(0).cast(n.dtype(1))}; }
Values masked_fill(SourceNode& n) {
  return {like_first(n, 2).where(n.in(1).cast(DType::boolean), n.input(0))};
}

// The first, plus or less a multiple of the second.
Values add_multiple(SourceNode& n) {
  const Term second = like_first(n, 1);
  const Term multiple = n.is("Axpy")      ? second * n.real("alpha", 1)
                        : has_input(n, 2) ? second * like_first(n, 2)
                                          : second;
  return {n.in(0).then(n.is("Sxpy") ? "Sub" : "Add", multiple)};
}

Values add_product(SourceNode& n) {
  return {n.in(0) + n.in(1).then(n.is("Addcmul") ? "Mul" : "RealDiv", n.input(2)) * like_first(n, 3)};
}

Values eltwise(SourceNode& n) {
  const int64_t mode = n.integer("mode", 1);
  const Floats factors = n.def().attribute("coeff").floats;
  const auto operand = [&](size_t i) {
    return mode == 1 && i < factors.size() ? n.in(i)*factors[i] : n.in(i);
  };
  Term result = operand(0);
  for (size_t i = 1; i < n.inputs().size(); ++i)
    result = result.then(mode == 0 ? "Mul" : mode == 1 ? "Add" : "Maximum", operand(i));
  return {result};
}

Ints distinct_axes(const SourceNode& n, Ints axes) {
  for (int64_t& axis : axes) axis = axis_in(axis, std::max<int64_t>(n.rank(), 1));
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return n.rank() == 0 ? Ints{} : axes;
}

Ints axes_or_all(const SourceNode& n, const Ints& axes) {
  return axes.empty() ? count_up(0, n.rank()) : distinct_axes(n, axes);
}

// No axes mean none if they are an input, and all if they were an attribute, unless the node says otherwise.
Ints reduced_axes(const SourceNode& n) {
  const Ints axes = n.fixed(1).ints();
  const bool by_input = raw_attribute(n.def(), "axes").empty();
  return n.flag("noop_with_empty_axes", by_input) ? distinct_axes(n, axes) : axes_or_all(n, axes);
}

Values reduce(SourceNode& n) {
  return {n.in(0).reduce(n.def().op.substr(Bytes("Reduce").size()), reduced_axes(n), n.flag("keep_dims"))};
}

Values reduce_log_sum_exp(SourceNode& n) {
  return {log_sum_exp(n.in(0), reduced_axes(n), n.flag("keep_dims"))};
}

Values square_sum(SourceNode& n) {
  return {n.in(0).then("Square").reduce("Sum", axes_or_all(n, n.integers("axis")), n.flag("keep_dims"))};
}

Values lp_norm(SourceNode& n) {
  const bool pools = n.is("GlobalLpPool");
  const float p = n.real("p", static_cast<float>(n.integer("p", 2)));
  const auto reduced = [&](const Term& x, Bytes kind) {
    return x.reduce(kind, pools ? count_up(2, n.rank()) : axes_or_all(n, n.integers("axes")),
                    pools || n.flag("keepdim"));
  };
  const Term size = n.in(0).then("Abs");
  if (std::isinf(p)) return {reduced(size, p > 0 ? "Max" : "Min")};
  if (p == 0 || p == 1) return {reduced(p == 0 ? size.then("Sign") : size, "Sum")};
  return {p == 2 ? reduced(n.in(0).then("Square"), "Sum").then("Sqrt")
                 : reduced(size.then("Pow", p), "Sum").then("Pow", 1 / p)};
}

Values deviation(SourceNode& n) {
  const Term sum = (n.in(0) - n.input(1))
                       .then("Square")
                       .reduce("Sum", axes_or_all(n, n.integers("dim")), n.flag("keepdim"));
  const Dim count = product(n.shape()) / product(sum->type.dims);
  const Term variance = sum / (count - (n.flag("unbiased", true) ? n.integer("correction", 1) : 0));
  return {n.flag("invert") ? (variance + n.real("epsilon", 1e-3F)).then("Rsqrt") : variance.then("Sqrt")};
}

Value* best_place(SourceNode& n, int64_t axis, bool largest, DType dtype) {
  return n.add(largest ? "ArgMaxV2" : "ArgMin", {n.input(), n.scalar(static_cast<double>(axis), DType::i64)},
               {{"dtype", dtype}});
}

Values extreme(SourceNode& n) {
  const int64_t axis = axis_in(n.integer("dimension"), n.rank());
  const bool largest = n.is("ArgMaxWithValue");
  const Term values = n.in(0).reduce(largest ? "Max" : "Min", {axis}, n.flag("keep_dims"));
  return {n.reshape(best_place(n, axis, largest, type_attribute(n, "indice_dtype", DType::i32)),
                    values->type.dims),
          values};
}

Values hard_max(SourceNode& n) { return {hard_max_along(n.in(0), axis_in(n.integer("axis", -1), n.rank()))}; }

Values sort(SourceNode& n) {
  const int64_t axis = axis_in(n.integer("axis", -1), n.rank());
  const Values sorted = n.add_multiple("TopK", {n.input(), n.dims({n.shape()[axis]})},
                                       {{"dim", axis}, {"largest", n.flag("descending")}});
  return {sorted[0], n.cast(sorted[1], type_attribute(n, "y2_dtype", DType::i32))};
}

constexpr Importer importers[] = {
    {"Addcdiv", add_product},
    {"Addcmul", add_product},
    {"Adds", add_number},
    {"ArgMaxWithValue", extreme},
    {"ArgMinWithValue", extreme},
    {"Axpy", add_multiple},
    {"AxpyV2", add_multiple},
    {"CastLike", cast_like},
    {"Celu", celu},
    {"Eltwise", eltwise},
    {"Exp", exponential},
    {"FastGelu", fast_gelu},
    {"GLU", gated},
    {"GeluV2", gelu},
    {"GlobalLpPool", lp_norm},
    {"HardMax", hard_max},
    {"Log", logarithm},
    {"LogSigmoid", log_sigmoid},
    {"LpNormV2", lp_norm},
    {"MaskedFill", masked_fill},
    {"Muls", times_number},
    {"PRelu", prelu},
    {"Power", power},
    {"ReduceLogSumExp", reduce_log_sum_exp},
    {"ReduceMax", reduce},
    {"ReduceMean", reduce},
    {"ReduceMin", reduce},
    {"ReduceProd", reduce},
    {"ReduceStdWithMean", deviation},
    {"ReduceSum", reduce},
    {"Shrink", shrink},
    {"SoftplusV2", softplus},
    {"Sort", sort},
    {"SquareSumV1", square_sum},
    {"Sxpy", add_multiple},
    {"Threshold", step},
    {"ThresholdV2", threshold},
    {"Trunc", truncated},
};

}  // namespace

std::span<const Importer> math_importers() { return importers; }

}  // namespace omforge::air
