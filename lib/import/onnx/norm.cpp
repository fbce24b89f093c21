// Softmax and the normalisations.
#include "import/forms.h"
#include "import/onnx/node.h"
#include "import/onnx/scope.h"

namespace omforge::onnx {
namespace {

// Before opset 13, all the axes from the given one on count as one.
template <class Apply>
Values along_axis(SourceNode& n, const Apply& apply) {
  const Dims& sizes = n.shape();
  const int64_t axis = n.axis(n.opset() < 13 ? 1 : -1);
  const auto cut = sizes.begin() + axis;
  if (n.opset() >= 13 || product({cut + 1, sizes.end()}) == 1) return {apply(n.in(0), axis)};
  const Term rows = n.in(0).reshape({product({sizes.begin(), cut}), product({cut, sizes.end()})});
  return {n.reshape(apply(rows, 1), sizes)};
}

template <OpName op>
Values softmax(SourceNode& n) {
  return along_axis(n, [&](Term x, int64_t axis) { return n.add(op.text, {x}, {{"axes", Ints{axis}}}); });
}

Values hardmax(SourceNode& n) { return along_axis(n, hard_max_along); }

Attrs epsilon(const SourceNode& n) { return {{"epsilon", n.real("epsilon", 1e-5F)}}; }

// In training mode it uses the batch's own statistics, and gives the running ones anew. Before opset 14 only
// those further outputs tell of that mode.
Values measuring_batch_norm(SourceNode& n) {
  constexpr Bytes warning =
      "a BatchNormalization is in training mode, so it measures each batch; if that is not meant, call "
      "model.eval() before exporting";
  Strings& warnings = n.scope().context().warnings;
  if (std::ranges::count(warnings, warning) == 0) warnings.emplace_back(warning);
  Ints axes = count_up(0, n.rank());
  std::erase(axes, 1);
  const Term x = n.in(0);
  const Term mean = x.reduce("Mean", axes);
  const Term centred = x - mean;
  const Term variance = centred.then("Square").reduce("Mean", axes);
  const auto by_channel = [&](size_t slot) { return n.in(slot).cast(n.dtype()).reshape(mean->type.dims); };
  const auto running = [&](size_t slot, const Term& now) {
    const float momentum = n.real("momentum", 0.9F);
    const Term kept = by_channel(slot) * momentum;
    return (kept + now * (1 - momentum)).reshape(n.shape(slot)).cast(n.dtype(slot));
  };
  const Term standard = centred * (variance + n.real("epsilon", 1e-5F)).then("Rsqrt");
  const Term scaled = standard * by_channel(1);
  return {scaled + by_channel(2), running(3, mean), running(4, variance)};
}

Values batch_norm(SourceNode& n) {
  if (n.opset() < 14 ? n.has_output(1) : n.flag("training_mode"))
    return n.import_widened(measuring_batch_norm);
  // The statistics may be wider than the data, and need it.
  const auto wider = [](const Value* a, const Value* b) {
    return size_of(a->type.dtype) < size_of(b->type.dtype);
  };
  const DType widest = std::ranges::max(n.inputs(), wider)->type.dtype;
  Values inputs;
  for (Value* input : n.inputs()) inputs.push_back(n.cast(input, widest));
  // A list is of one channel, and with spatial=0 each element of an item may be a channel.
  if (n.rank() == 1 || (n.rank(1) > 1 && !n.flag("spatial", true))) {
    const Dim channels = product(n.shape(1));
    for (Value*& input : std::span(inputs).subspan(1)) input = n.reshape(input, {channels});
    inputs[0] = n.reshape(inputs[0], {n.in(0).dim(0), channels});
  }
  return {n.reshape(n.cast(n.add("BatchNorm", inputs, epsilon(n)), n.dtype()), n.shape())};
}

Values instance_norm(SourceNode& n) { return {n.add("InstanceNorm", n.inputs(), epsilon(n))}; }

Values group_norm(SourceNode& n) {
  // Until opset 21 the parameters are for each group, and from then on for each channel.
  return {normalised_by_groups(n.in(0), n.integer("num_groups"), n.input(1), n.input(2),
                               n.real("epsilon", 1e-5F))};
}

Value* mean_square(SourceNode& n, Value* x, const Ints& axes) {
  return n.reduce("Mean", n.add("Square", {x}), axes, true);
}

Value* inverse_root(SourceNode& n, Value* variance) {
  return n.add("Rsqrt", {n.add("Add", {variance, n.scalar_like(n.real("epsilon", 1e-5F), variance)})});
}

Values layer_norm(SourceNode& n) {
  Value* const x = n.input();
  const int64_t axis = n.axis(-1);
  const Dims layer(n.shape().begin() + axis, n.shape().end());
  Value* const bias = n.optional_input(2) != nullptr ? n.input(2) : n.scalar_like(0, x);
  Attrs attrs = epsilon(n);
  attrs.insert(attrs.end(), {{"begin_norm_axis", axis}, {"begin_params_axis", axis}});
  const auto normalised = [&](Value* gamma, Value* beta) {
    return n.add("LayerNorm", {x, n.expand(gamma, layer), n.expand(beta, layer)}, attrs);
  };
  const bool within_layer = std::max(n.rank(1), bias->type.rank()) <= std::ssize(layer);
  Values outputs{within_layer ? normalised(n.input(1), bias)
                              : n.add("FusedMulAdd", {normalised(n.scalar_like(1, x), n.scalar_like(0, x)),
                                                      n.input(1), bias})};
  if (n.output_count() == 1) return outputs;

  Value* const wide = n.cast(x, dtype_from(n.integer("stash_type", 1)));
  const Ints axes = count_up(axis, n.rank());
  Value* const mean = n.reduce("Mean", wide, axes, true);
  outputs.insert(outputs.end(), {mean, inverse_root(n, mean_square(n, n.add("Sub", {wide, mean}), axes))});
  return outputs;
}

Values rms_norm(SourceNode& n) {
  Value* const wide = n.cast(n.input(), dtype_from(n.integer("stash_type", 1)));
  Value* const y =
      n.add("Mul", {wide, inverse_root(n, mean_square(n, wide, count_up(n.axis(-1), n.rank())))});
  return {n.add("Mul", {n.cast(y, n.input(1)->type.dtype), n.input(1)})};
}

Values local_response(SourceNode& n) {
  return {local_response_norm(n.in(0), n.integer("size"), n.real("alpha", 1e-4F), n.real("beta", 0.75F),
                              n.real("bias", 1))};
}

Values lp_norm(SourceNode& n) {
  const int64_t p = n.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2");
  const Term sum = n.in(0).then(p == 1 ? "Abs" : "Square").reduce("Sum", {n.axis(-1)});
  const Term length = p == 1 ? sum : sum.then("Sqrt");
  return {n.in(0) / length.where(length.then("NotEqual", 0), 1)};
}

Values mean_variance_norm(SourceNode& n) {
  const Ints axes =
      n.attribute("axes") != nullptr ? n.integers("axes", count_up(0, n.rank())) : Ints{0, 2, 3};
  return {standardised(n.in(0), axes, n.real("epsilon", 1e-9F))};
}

constexpr Importer importers[] = {
    {"BatchNormalization", batch_norm},
    {"GroupNormalization", group_norm},
    {"Hardmax", hardmax},
    {"InstanceNormalization", instance_norm},
    {"LRN", widened<local_response>},
    {"LayerNormalization", layer_norm},
    {"LogSoftmax", softmax<"LogSoftmaxV2">},
    {"LpNormalization", widened<lp_norm>},
    {"MeanVarianceNormalization", widened<mean_variance_norm>},
    {"RMSNormalization", rms_norm},
    {"Softmax", softmax<"SoftmaxV2">},
};

}  // namespace

std::span<const Importer> norm_importers() { return importers; }

}  // namespace omforge::onnx
