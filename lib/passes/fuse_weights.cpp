// Rules that move BatchNorm, scales, biases and padding into convolutions and matrix products.
// The arithmetic is in float32, and a filter is not read: its recipe gains a factor.
#include "passes/fuse_weights.h"

#include <cmath>

#include "ops/cube.h"
#include "ops/shapes.h"
#include "passes/passes.h"
#include "rewrite/rewrite.h"

namespace omforge {
namespace {

// A constant as a number for each channel of `x`, if that is all it varies by.
std::optional<Floats> per_channel(const Weight& weight, const Type& x, int64_t axis) {
  const int64_t own_axis = axis - (x.rank() - std::ssize(weight.dims()));
  if (weight.size() == 1) return Floats(x.dims[axis].value(), static_cast<float>(weight.at(0)));
  if (own_axis < 0 || weight.dims()[own_axis] != weight.size()) return std::nullopt;
  return weight.floats();
}

// With this order of rounding, folded filters and biases equal the vendor's to the bit.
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

// A scaled filter is a copy, which costs room in the file if others read the filter too.
bool is_dear_to_copy(const Value& filter) {
  constexpr int64_t most_bytes = 32 << 20;
  const int64_t others = std::ssize(filter.uses) - 1;
  return others > 0 && filter.type.byte_size() > most_bytes / others;
}

Value* absorb(Match& m) {
  const Node& node = m.node("c");
  Value* weights = node.input(1);
  Value* bias = node.input(2);
  const std::optional<Affine> next = as_affine(m.root(), *m["c"], channel_axis(node));
  if (!next) return m.decline("its constants are not one for each channel");
  if (bias != nullptr && bias->constant() == nullptr) return m.decline("the bias is not a constant");
  if (!std::ranges::all_of(next->factors, [](float factor) { return std::isfinite(factor); })) {
    return m.decline("a factor is not finite");
  }
  if (!next->factors.empty() && is_dear_to_copy(*weights)) return m.decline("other nodes share its weights");
  Affine affine = Affine{.offsets = bias != nullptr ? bias->constant()->floats() : Floats{}}.then(*next);
  if (!affine.factors.empty()) weights = m.constant(scaled_by_channel(node, affine.factors));
  if (!affine.offsets.empty())
    bias = m.constant(Weight::list(std::move(affine.offsets)).cast(m["c"]->type.dtype));
  return m.like(node, {node.input(0), weights, bias});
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
  const bool zeros = pad.attr<std::string>("mode") == "constant" && pad.input(2) == nullptr &&
                     is_float(conv.output()->type.dtype);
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
     absorb},
    {"BatchNormBnInferFusionPass", "BatchNorm(x, const, const, const, const)", precompute_batch_norm},
    {"AConv2dMulFusion", "Mul|RealDiv(c: convolution|product(x, const), k: const)", absorb},
    {"TBEConvAddFusion", "Add|Sub(c: convolution(), k: const)", absorb},
    {"MatMulBiasAddFusionPass", "Add|Sub(c: product(), k: const)", absorb},
    {"PadConv2dFusionPass", "Conv2D|Conv3D(p: PadV3(x))", absorb_pad, /*exclusive=*/false},
};

}  // namespace

Affine Affine::then(Affine next) const {
  const auto factor = [&](size_t i) { return next.factors.empty() ? 1 : next.factors[i]; };
  if (next.offsets.empty()) next.offsets.resize(offsets.size());
  for (size_t i = 0; i < offsets.size(); ++i) next.offsets[i] += offsets[i] * factor(i);
  if (next.factors.empty()) next.factors.resize(factors.size(), 1);
  for (size_t i = 0; i < factors.size(); ++i) next.factors[i] *= factors[i];
  return next;
}

std::optional<Affine> as_affine(const Node& node, const Value& x, int64_t channel_axis) {
  if (!is_float(x.type.dtype)) return std::nullopt;
  const auto is_constant = [](const Value* input) {
    return input != nullptr && input->constant() != nullptr;
  };
  const int64_t constants = std::ranges::count_if(node.inputs(), is_constant);
  const bool x_first = node.input(0) == &x;
  if (node.is("BatchNorm") && x_first && constants == 4 && channel_axis == 1)
    return batch_norm_as_affine(node);

  const bool scales = node.is("Mul") || (node.is("RealDiv") && x_first);
  const bool shifts = node.is("Add") || (node.is("Sub") && x_first);
  if (!(scales || shifts) || constants != 1 || node.output()->type != x.type) return std::nullopt;
  std::optional<Floats> values = per_channel(*node.input(x_first ? 1 : 0)->constant(), x.type, channel_axis);
  if (!values) return std::nullopt;
  if (node.is("RealDiv")) std::ranges::for_each(*values, [](float& factor) { factor = 1 / factor; });
  if (node.is("Sub")) std::ranges::for_each(*values, [](float& offset) { offset = -offset; });
  return scales ? Affine{.factors = std::move(*values)} : Affine{.offsets = std::move(*values)};
}

void fold_into_weights(Graph& graph, PassContext& context) { apply_rules(graph, rules, context.fusions); }

}  // namespace omforge
