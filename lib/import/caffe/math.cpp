// Activations, arithmetic and reductions.
#include "import/caffe/layer.h"
#include "import/forms.h"

namespace omforge::caffe {
namespace {

Values unary(Layer& l, std::string_view op) {
  return l.by_channel([&](Term x) { return x.then(op); });
}

// Adds nothing where nothing would change.
Term affine(const Layer& l, Term x) {
  const float shift = l.real("shift", 0);
  x = times(x, l.real("scale", 1));
  return shift == 0 ? x : x + shift;
}

Values relu(Layer& l) {
  const float slope = l.real("negative_slope", 0);
  return l.by_channel([&](Term x) -> Value* {
    return slope == 0 ? x.then("Relu") : l.add("LeakyRelu", {x}, {{"negative_slope", slope}});
  });
}

Values relu6(Layer& l) {
  if (l.real("negative_slope", 0) == 0) return unary(l, "Relu6");
  return {l.term(relu(l)[0]).then("Minimum", 6)};
}

Values prelu(Layer& l) {
  require(l.rank() >= 2, "it needs a channel axis");
  return l.by_channel([&](Term x) {
    const Dim channels = l.flag("channel_shared", false) ? 1 : x.dim(1);
    return x.then("PRelu", l.blob(0, aligned({channels}, 1, x->type.rank()), "filler", 0.25F));
  });
}

Values elu(Layer& l) {
  return l.by_channel([&](Term x) { return l.add("Elu", {x}, {{"alpha", l.real("alpha", 1)}}); });
}

Values swish(Layer& l) {
  return l.by_channel([&](Term x) { return x * times(x, l.real("beta", 1)).then("Sigmoid"); });
}

Values clip(Layer& l) {
  require(l.has("min") && l.has("max"), "it needs a min and a max");
  return {l.in().then("ClipByValue", l.real("min", 0), l.real("max", 0))};
}

Values threshold(Layer& l) { return {l.in().then("Greater", l.real("threshold", 0)).cast(DType::f32)}; }

// Faster R-CNN's Caffe may leave the scaling to inference.
Values dropout(Layer& l) {
  return {l.flag("scale_train", true) ? l.in() : l.in() * (1 - l.real("dropout_ratio", 0.5F))};
}

Values power(Layer& l) {
  const Term x = affine(l, l.in());
  const float exponent = l.real("power", 1);
  return {exponent == 1 ? x : exponent == 2 ? x.then("Square") : x.then("Pow", exponent)};
}

Values exponential(Layer& l) { return {exponential_of(affine(l, l.in()), l.real("base", -1))}; }
Values logarithm(Layer& l) { return {logarithm_of(affine(l, l.in()), l.real("base", -1))}; }

Values eltwise(Layer& l) {
  const std::string_view operation = l.word("operation", {"PROD", "SUM", "MAX"}, "SUM");
  const Floats factors = l.reals("coeff", Floats(l.bottoms(), 1));
  require(factors.size() == l.bottoms(), "it has {} coeff for {} bottoms", factors.size(), l.bottoms());
  Term result = l.in(0);
  if (operation == "SUM") result = times(result, factors[0]);
  for (size_t slot = 1; slot < l.bottoms(); ++slot) {
    require(l.rank(slot) == l.rank(), "it cannot combine {} and {}", to_string(l.dims()),
            to_string(l.dims(slot)));
    if (operation != "SUM")
      result = result.then(operation == "MAX" ? "Maximum" : "Mul", l.in(slot));
    else
      result = factors[slot] == -1 ? result - l.in(slot) : result + times(l.in(slot), factors[slot]);
  }
  return {result};
}

// The second operand of Scale or Bias, as it lies along the bottom's axes.
Dims operand_dims(const Layer& l) {
  if (l.bottoms() > 1 && l.rank(1) == 0) return {};
  const int64_t axis = l.axis(1);
  if (l.bottoms() > 1) {
    Dims dims = l.dims(1);
    while (!dims.empty() && dims.back() == 1) dims.pop_back();
    return aligned(dims, axis, l.rank());
  }
  const int64_t given = l.integer("num_axes", 1);
  require(given >= -1 && given <= l.rank() - axis, "there are no {} axes from axis {} on", given, axis);
  const int64_t end = given == -1 ? l.rank() : axis + given;
  return aligned({l.dims().begin() + axis, l.dims().begin() + end}, axis, l.rank());
}

template <class Work>
Values with_operand(Layer& l, const Work& work) {
  return l.by_channel([&](Term x) {
    Dims dims = operand_dims(l);
    dims.resize(dims.size() + x->type.rank() - l.rank(), 1);
    return work(x, dims);
  });
}

Values scale(Layer& l) {
  return with_operand(l, [&](Term x, const Dims& dims) {
    const bool learned = l.bottoms() == 1;
    const Term y = x * (learned ? l.blob(0, dims, "filler", 1) : l.in(1).reshape(dims));
    Value* const bias = l.bias(learned ? 1 : 0, dims, false);
    return bias != nullptr ? y + bias : y;
  });
}

Values bias(Layer& l) {
  return with_operand(l, [&](Term x, const Dims& dims) {
    return x + (l.bottoms() == 1 ? l.blob(0, dims, "filler", 0) : l.in(1).reshape(dims));
  });
}

// SENet's: a factor for each channel, the features, and the shortcut.
Values axpy(Layer& l) {
  const Term x = l.image(1);
  return {x * l.in(0).reshape({x.dim(0), x.dim(1), 1, 1}) + l.in(2)};
}

Values reduction(Layer& l) {
  const std::string_view operation = l.word("operation", {"", "SUM", "ASUM", "SUMSQ", "MEAN"}, "SUM");
  const Term x = operation == "ASUM"    ? l.in().then("Abs")
                 : operation == "SUMSQ" ? l.in().then("Square")
                                        : l.in();
  const Term y = x.reduce(operation == "MEAN" ? "Mean" : "Sum", count_up(l.axis(0), l.rank()), false);
  return {times(y, l.real("coeff", 1))};
}

// Of equal values, Caffe takes the last. Indices alone are int32, as atc's are.
Values arg_max(Layer& l) {
  require(l.rank() >= 1, "it needs an axis");
  const int64_t k = l.positive("top_k", 1);
  const int64_t axis = l.has("axis") ? l.axis(0) : 2;
  const Term x = l.has("axis") ? l.in() : l.in().reshape({l.dims()[0], 1, l.count(1, l.rank())});
  const Dim& length = x.dim(axis);
  const Values top =
      l.add_multiple("TopK", {x.slice(axis, {-1, -1 - length}, -1), l.ints({k})}, {{"dim", axis}});
  Term y = -l.term(top[1]) + (length - 1);
  if (l.flag("out_max_val", false))
    y = l.term(l.has("axis") ? top[0] : l.concat({y.cast(DType::f32), top[0]}, 1));
  return {l.has("axis") ? y : y.reshape(aligned(y->type.dims, 0, std::max<int64_t>(l.rank(), 3)))};
}

constexpr Importer importers[] = {
    {"AbsVal", [](Layer& l) { return unary(l, "Abs"); }},
    {"ArgMax", arg_max, "argmax_param out_max_val top_k axis"},
    {"Axpy", axpy, "", false},
    {"BNLL", [](Layer& l) { return unary(l, "Softplus"); }},
    {"Bias", bias, "bias_param axis num_axes bias_from_blob"},
    {"Clip", clip, "clip_param min max", false},
    {"Dropout", dropout, "dropout_param dropout_ratio scale_train"},
    {"ELU", elu, "elu_param alpha"},
    {"Eltwise", eltwise, "eltwise_param operation coeff stable_prod_grad"},
    {"Exp", exponential, "exp_param base scale shift"},
    {"LeakyReLU", relu, "relu_param negative_slope"},
    {"Log", logarithm, "log_param base scale shift"},
    {"Mish", [](Layer& l) { return unary(l, "Mish"); }},
    {"PReLU", prelu, "prelu_param channel_shared"},
    {"Power", power, "power_param power scale shift"},
    {"ReLU", relu, "relu_param negative_slope"},
    {"ReLU6", relu6, "relu6_param negative_slope"},
    {"Reduction", reduction, "reduction_param operation axis coeff"},
    {"Scale", scale, "scale_param axis num_axes bias_term scale_from_blob"},
    {"Sigmoid", [](Layer& l) { return unary(l, "Sigmoid"); }},
    {"Swish", swish, "swish_param beta", false},
    {"TanH", [](Layer& l) { return unary(l, "Tanh"); }},
    {"Threshold", threshold, "threshold_param threshold"},
};

}  // namespace

std::span<const Importer> math_importers() { return importers; }

}  // namespace omforge::caffe
