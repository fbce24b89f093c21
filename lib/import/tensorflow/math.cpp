// Elementwise operators and reductions.
#include <numbers>

#include "import/tensorflow/node.h"

namespace omforge::tensorflow {
namespace {

Values same(SourceNode& n) { return {n.add(n.def().op, n.inputs())}; }

Values renamed(SourceNode& n) {
  constexpr std::pair<Bytes, Bytes> names[] = {
      {"AddV2", "Add"}, {"Div", "RealDiv"}, {"Inv", "Reciprocal"}, {"Rint", "Round"}, {"TruncateMod", "Mod"}};
  return {n.add(std::ranges::find(names, n.def().op, &std::pair<Bytes, Bytes>::first)->second, n.inputs())};
}

Values add_all(SourceNode& n) {
  Term sum = n.in(0);
  for (size_t slot = 1; slot < n.inputs().size(); ++slot) sum = sum + n.input(slot);
  return {sum};
}

Values squared_difference(SourceNode& n) { return {(n.in(0) - n.input(1)).then("Square")}; }
Values erfc(SourceNode& n) { return {-n.in(0).then("Erf") + 1}; }
Values is_finite(SourceNode& n) { return {(n.in(0) - n.input(0)).then("IsNan").then("LogicalNot")}; }

Values leaky_relu(SourceNode& n) {
  return {n.add("LeakyRelu", {n.input()}, {{"negative_slope", n.real("alpha", 0.2F)}})};
}

Values selu(SourceNode& n) {
  return {n.add("Elu", {n.input()}, {{"alpha", 1.6732632F}, {"scale", 1.050701F}})};
}

Values power(SourceNode& n) {
  const Weight* exponent = n.input(1)->constant();
  const bool squares = exponent != nullptr && n.rank(1) == 0 && exponent->at(0) == 2;
  return {squares ? n.in(0).then("Square") : n.in(0).then("Pow", n.input(1))};
}

// RealDiv of integers rounds towards zero.
Values floor_divide(SourceNode& n) {
  const Term x = n.in(0);
  if (is_float(n.dtype())) return {(x / n.input(1)).then("Floor")};
  const auto holds_sizes = [&](size_t slot) {
    const Value* value = n.input(slot);
    const auto is_size = [](const Dim& size) { return never_exceeds(0, size); };
    return (value->contents || (value->constant() != nullptr && n.rank(slot) <= 1)) &&
           std::ranges::all_of(n.sizes_in(slot), is_size);
  };
  return {(holds_sizes(0) && holds_sizes(1) ? x : x - x.then("FloorMod", n.input(1))) / n.input(1)};
}

Values truncate_divide(SourceNode& n) {
  const Term quotient = n.in(0) / n.input(1);
  return {is_float(n.dtype()) ? quotient.then("Abs").then("Floor") * quotient.then("Sign") : quotient};
}

Values zero_where(const Term& operand, const Term& result) {
  return {result.where(operand.then("NotEqual", 0), 0)};
}
Values divide_no_nan(SourceNode& n) { return zero_where(n.in(1), n.in(0) / n.input(1)); }
Values multiply_no_nan(SourceNode& n) { return zero_where(n.in(1), n.in(0) * n.input(1)); }
Values x_over_y(SourceNode& n) { return zero_where(n.in(0), n.in(0) / n.input(1)); }
Values x_log_y(SourceNode& n) {
  return zero_where(n.in(0), n.in(0) * n.in(1).then(n.is("Xlogy") ? "Log" : "Log1p"));
}

Values atan2(SourceNode& n) { return {angle_of(n.in(1), n.in(0))}; }

// The older form takes a condition for each row.
Values select(SourceNode& n) {
  Dims dims = n.shape(0);
  if (dims.size() == 1 && n.rank(1) > 1) dims.resize(n.rank(1), 1);
  return {n.in(1).where(n.reshape(n.input(0), dims), n.input(2))};
}

Values cast(SourceNode& n) { return {n.cast(n.input(), n.type("DstT", DType::f32))}; }

Term reduced(SourceNode& n, const Term& x, Bytes kind) {
  Ints axes = n.fixed(1).ints();
  for (int64_t& axis : axes) axis = axis_in(axis, n.rank());
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return x.reduce(kind, axes, n.flag("keep_dims"));
}

Values reduce(SourceNode& n) { return {reduced(n, n.in(0), n.def().op)}; }
Values norm(SourceNode& n) { return {reduced(n, n.in(0).then("Square"), "Sum").then("Sqrt")}; }
Values any(SourceNode& n) { return {reduced(n, n.in(0).cast(DType::i32), "Sum").cast(DType::boolean)}; }

Values all(SourceNode& n) {
  return {reduced(n, n.in(0).then("LogicalNot").cast(DType::i32), "Sum").then("Equal", 0)};
}

Values l2_loss(SourceNode& n) {
  return {n.in(0).then("Square").reduce("Sum", count_up(0, n.rank()), false) / 2};
}

Values find_extreme(SourceNode& n) {
  const Term place =
      n.in(0).then(n.is("ArgMax") ? "ArgMaxV2" : "ArgMin", n.scalar(n.fixed_number(1), DType::i64));
  return {place.cast(n.type("output_type", DType::i64))};
}

Values running(SourceNode& n) {
  return {n.add(fmt::format("{}D", n.def().op), {n.input()},
                {{"axis", axis_in(n.fixed_integer(1), n.rank())},
                 {"exclusive", n.flag("exclusive")},
                 {"reverse", n.flag("reverse")}})};
}

// clang-format off
constexpr Importer importers[] = {
    {"Abs", same}, {"Acos", same}, {"Acosh", same}, {"Add", same}, {"Asin", same}, {"Asinh", same},
    {"Atan", same}, {"Atanh", same}, {"BitwiseAnd", same}, {"BitwiseOr", same}, {"BitwiseXor", same},
    {"Ceil", same}, {"ClipByValue", same}, {"Cos", same}, {"Cosh", same}, {"Elu", same}, {"Equal", same},
    {"Erf", same}, {"Exp", same}, {"Expm1", same}, {"Floor", same}, {"FloorMod", same}, {"Greater", same},
    {"GreaterEqual", same}, {"Invert", same}, {"IsInf", same}, {"IsNan", same}, {"LeftShift", same},
    {"Less", same}, {"LessEqual", same}, {"Log", same}, {"Log1p", same}, {"LogicalAnd", same},
    {"LogicalNot", same}, {"LogicalOr", same}, {"Maximum", same}, {"Minimum", same}, {"Mod", same},
    {"Mul", same}, {"Neg", same}, {"NotEqual", same}, {"RealDiv", same}, {"Reciprocal", same}, {"Relu", same},
    {"Relu6", same}, {"RightShift", same}, {"Round", same}, {"Rsqrt", same}, {"SelectV2", same},
    {"Sigmoid", same}, {"Sign", same}, {"Sin", same}, {"Sinh", same}, {"Softplus", same}, {"Softsign", same},
    {"Sqrt", same}, {"Square", same}, {"Sub", same}, {"Tan", same}, {"Tanh", same},

    {"AddV2", renamed}, {"Div", renamed}, {"Inv", renamed}, {"Rint", renamed}, {"TruncateMod", renamed},

    {"AccumulateNV2", add_all}, {"AddN", add_all}, {"Atan2", atan2}, {"Cast", cast},
    {"DivNoNan", divide_no_nan}, {"Erfc", erfc}, {"FloorDiv", floor_divide}, {"IsFinite", is_finite},
    {"LeakyRelu", leaky_relu}, {"MulNoNan", multiply_no_nan}, {"Pow", power}, {"Select", select},
    {"Selu", selu}, {"SquaredDifference", squared_difference}, {"TruncateDiv", truncate_divide},
    {"Xdivy", x_over_y}, {"Xlog1py", x_log_y}, {"Xlogy", x_log_y},

    {"All", all}, {"Any", any}, {"ArgMax", find_extreme}, {"ArgMin", find_extreme}, {"Cumprod", running},
    {"Cumsum", running}, {"CumulativeLogsumexp", running}, {"EuclideanNorm", norm}, {"L2Loss", l2_loss},
    {"Max", reduce}, {"Mean", reduce}, {"Min", reduce}, {"Prod", reduce}, {"Sum", reduce},
};
// clang-format on

}  // namespace

Term angle_of(const Term& x, const Term& y) {
  // Two zeros, or two infinities, have no quotient.
  const Term is_diagonal = x.then("Abs").then("Equal", y.then("Abs"));
  const Term slope = (x.then("Sign") * y.then("Sign")).where(is_diagonal, y / x).then("Atan");
  // This tells 0 from -0.
  const auto has_minus = [](const Term& v) { return (v + v.then("Reciprocal")).then("Less", 0); };
  const Term half_turn = has_minus(y).cast(y->type.dtype) * (-2 * std::numbers::pi) + std::numbers::pi;
  return (slope + half_turn).where(has_minus(x), slope);
}

std::span<const Importer> math_importers() { return importers; }

}  // namespace omforge::tensorflow
