// Rules that move BatchNorm, scales, biases and padding into convolutions and matrix products.
// The arithmetic is in float32, and a filter is not read: its recipe gains a factor.
#include <cmath>

#include "ops/cube.h"
#include "ops/shapes.h"
#include "passes/passes.h"
#include "rewrite/rewrite.h"

namespace omforge {
namespace {

// y = x * factor + offset, for each channel. Either list may be empty.
struct Affine {
  Floats factors, offsets;
};

// A constant as a number for each channel of the node "c", if that is all it varies by.
std::optional<Floats> per_channel(const Match& m, std::string_view capture) {
  const Type& y = m["c"]->type;
  const Weight& weight = m.weight(capture);
  const int64_t axis = channel_axis(m.node("c"));
  const int64_t own_axis = axis - (y.rank() - std::ssize(weight.dims()));
  if (m.root().output()->type != y) return std::nullopt;
  if (weight.size() == 1) return Floats(y.dims[axis].value(), static_cast<float>(weight.at(0)));
  if (own_axis < 0 || weight.dims()[own_axis] != weight.size()) return std::nullopt;
  return weight.floats();
}

Value* absorb(Match& m, Affine affine) {
  const Node& node = m.node("c");
  Value* weights = node.input(1);
  Value* bias = node.input(2);
  if (bias != nullptr && bias->constant() == nullptr) return m.decline("the bias is not a constant");
  if (!std::ranges::all_of(affine.factors, [](float factor) { return std::isfinite(factor); })) {
    return m.decline("a factor is not finite");
  }
  if (!affine.factors.empty()) weights = m.constant(scaled_by_channel(node, affine.factors));
  if (bias != nullptr) {
    const Floats old = bias->constant()->floats();
    affine.offsets.resize(old.size());
    for (size_t i = 0; i < old.size(); ++i)
      affine.offsets[i] += affine.factors.empty() ? old[i] : old[i] * affine.factors[i];
  }
  if (!affine.offsets.empty())
    bias = m.constant(Weight::list(std::move(affine.offsets)).cast(m["c"]->type.dtype));
  return m.like(node, {node.input(0), weights, bias});
}

Value* absorb_scale(Match& m) {
  std::optional<Floats> factors = per_channel(m, "k");
  if (!factors) return m.decline("the factor is not one for each channel");
  if (m.root().is("RealDiv")) std::ranges::for_each(*factors, [](float& factor) { factor = 1 / factor; });
  return absorb(m, {.factors = std::move(*factors)});
}

Value* absorb_bias(Match& m) {
  std::optional<Floats> offsets = per_channel(m, "k");
  if (!offsets) return m.decline("the term is not one for each channel");
  if (m.root().is("Sub")) std::ranges::for_each(*offsets, [](float& offset) { offset = -offset; });
  return absorb(m, {.offsets = std::move(*offsets)});
}

Affine batch_norm_as_affine(const Node& node) {
  const auto values = [&](size_t slot) { return node.input(slot)->constant()->floats(); };
  Affine affine{values(1), values(2)};
  const Floats mean = values(3);
  const Floats variance = values(4);
  const float epsilon = node.attr<float>("epsilon");
  for (size_t i = 0; i < mean.size(); ++i) {
    affine.factors[i] /= std::sqrt(variance[i] + epsilon);
    affine.offsets[i] -= mean[i] * affine.factors[i];
  }
  return affine;
}

Value* absorb_batch_norm(Match& m) {
  if (channel_axis(m.node("c")) != 1) return m.decline("it runs along another axis than the product's bias");
  return absorb(m, batch_norm_as_affine(m.root()));
}

// What is left over becomes one multiply-add, which works in any layout.
Value* precompute_batch_norm(Match& m) {
  const Type& x = m["x"]->type;
  if (x.dtype != DType::f32) return m.decline("rounding its factors would lose more than computing them");
  Affine affine = batch_norm_as_affine(m.root());
  Ints dims(x.rank(), 1);
  dims[1] = x.dims[1].value();
  const auto constant = [&](Floats& values) { return m.constant(Weight::of(std::move(values), dims)); };
  return m.add("FusedMulAdd", {m["x"], constant(affine.factors), constant(affine.offsets)});
}

Value* absorb_pad(Match& m) {
  const Node& pad = m.node("p");
  const Node& conv = m.root();
  const Ints added = constant_ints(pad, 1);
  const bool zeros = pad.attr<std::string>("mode") == "constant" && pad.input(2) == nullptr;
  if (!zeros || !pad.attr<bool>("paddings_contiguous") ||
      std::count(added.begin(), added.begin() + 4, 0) != 4) {
    return m.decline("the padding is not zeros around the picture");
  }
  Ints pads = conv.attr<Ints>("pads");
  for (size_t i = 0; i < pads.size(); ++i) pads[i] += added[i + 4];
  return m.like(conv, {m["x"], conv.input(1), conv.input(2)}, {{"pads", std::move(pads)}});
}

constexpr Rule rules[] = {
    {"ConvBatchnormFusionPass", "BatchNorm(c: convolution|product(x, const), const, const, const, const)",
     absorb_batch_norm},
    {"BatchNormBnInferFusionPass", "BatchNorm(x, const, const, const, const)", precompute_batch_norm},
    {"AConv2dMulFusion", "Mul|RealDiv(c: convolution|product(x, const), k: const)", absorb_scale},
    {"TBEConvAddFusion", "Add|Sub(c: convolution(), k: const)", absorb_bias},
    {"MatMulBiasAddFusionPass", "Add|Sub(c: product(), k: const)", absorb_bias},
    {"PadConv2dFusionPass", "Conv2D|Conv3D(p: PadV3(x))", absorb_pad, /*exclusive=*/false},
};

}  // namespace

void fold_into_weights(Graph& graph, PassContext&) { apply_rules(graph, rules); }

}  // namespace omforge
