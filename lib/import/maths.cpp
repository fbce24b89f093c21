// Functions and normalisations that several frameworks have.
#include "import/forms.h"

namespace omforge {
namespace {

Term log_of_base(const Term& like, float base) {
  require(base > 0, "its base must be positive, or -1 for e");
  return like.with(like.builder().scalar(base, DType::f32)).then("Log").cast(like->type.dtype);
}

Term as_real(const Term& x) { return is_float(x->type.dtype) ? x : x.cast(DType::f64); }

}  // namespace

Term exponential_of(const Term& x, float base) {
  return (base == -1 ? x : x * log_of_base(x, base)).then("Exp");
}

Term logarithm_of(const Term& x, float base) {
  const Term natural = x.then("Log");
  return base == -1 ? natural : natural / log_of_base(x, base);
}

Term shrunk(const Term& x, float threshold, float bias) {
  const Term real = as_real(x);
  const Term moved = real - real.then("Sign") * bias;
  return moved.where(real.then("Abs").then("Greater", threshold), 0).cast(x->type.dtype);
}

Term log_sum_exp(const Term& x, const Ints& axes, bool keep_dims) {
  const Term real = as_real(x);
  const Term largest = real.reduce("Max", axes);
  const Term shift = largest.where(largest.then("IsInf").then("LogicalNot"), 0);
  const Term sum = (real - shift).then("Exp").reduce("Sum", axes, keep_dims);
  return (sum.then("Log") + shift.reshape(sum->type.dims)).cast(x->type.dtype);
}

Term hard_max_along(const Term& x, int64_t axis) {
  const Term best = x.then("ArgMaxV2", x.builder().scalar(static_cast<double>(axis), DType::i64));
  return hot_places(best, x.dim(axis), axis).cast(x->type.dtype);
}

Term standardised(const Term& x, const Ints& axes, float epsilon) {
  const Term centred = x - x.reduce("Mean", axes);
  return centred / (centred.then("Square").reduce("Mean", axes).then("Sqrt") + epsilon);
}

Term normalised_by_groups(const Term& x, int64_t groups, Value* factors, Value* offsets, float epsilon) {
  Builder& b = x.builder();
  const Dims& dims = x->type.dims;
  require(dims.size() >= 2 && groups >= 1 && x.size(1) % groups == 0, "{} does not split into {} groups",
          to_string(dims), groups);
  const Term grouped = x.reshape({dims[0], groups, 1, product({dims.begin() + 1, dims.end()}) / groups});
  const auto normalised = [&](Value* factor, Value* offset) {
    return x.with(b.add("InstanceNorm", {grouped, factor, offset}, {{"epsilon", epsilon}})).reshape(dims);
  };
  if (factors->type.dims == Dims{groups}) return normalised(factors, offsets);
  const auto all = [&](double value) { return b.expand(b.scalar_like(value, x), {groups}); };
  Value* const ones = all(1);
  const Term y = normalised(ones, all(0));
  Dims channels(dims.size() - 1, 1);
  channels[0] = dims[1];
  return y.with(b.add("FusedMulAdd", {y, b.reshape(factors, channels), b.reshape(offsets, channels)}));
}

// The mean square of the neighbouring channels is an average pooling over the channel axis.
Term local_response_norm(const Term& x, int64_t size, float alpha, float beta, float bias) {
  const Dims& dims = x->type.dims;
  require(dims.size() >= 2, "it needs a channel axis");
  const Term squares =
      x.then("Square").reshape({1, dims[0], dims[1], product({dims.begin() + 2, dims.end()})});
  const Term mean = x.with(x.builder().add("AvgPoolV2", {squares},
                                           {{"ksize", Ints{1, 1, size, 1}},
                                            {"pads", Ints{(size - 1) / 2, size / 2, 0, 0}},
                                            {"exclusive", false}}));
  return x / mean.reshape(dims).then("FusedMulAdd", alpha, bias).then("Pow", beta);
}

}  // namespace omforge
