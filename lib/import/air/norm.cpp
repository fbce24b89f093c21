// Softmax and the normalisations.
#include "import/air/node.h"
#include "import/forms.h"

namespace omforge::air {
namespace {

// Several axes count as one.
Values softmax(SourceNode& n) {
  const Ints axes = n.integers("axes", {-1});
  const Term x = n.flag("half_to_float") ? n.in(0).cast(DType::f32) : n.in(0);
  if (axes.size() == 1) return {n.add(n.def().op, {x}, {{"axes", axes}})};
  const Term shifted = x - x.reduce("Max", axes);
  const Term powers = shifted.then("Exp");
  return {n.is("SoftmaxV2") ? powers / powers.reduce("Sum", axes)
                            : shifted - powers.reduce("Sum", axes).then("Log")};
}

// Parameters may be wider than the data, and the work is then done in their type.
Values by_statistics(SourceNode& n, bool last, const Values& parameters, float epsilon) {
  const DType dtype =
      size_of(parameters[0]->type.dtype) > size_of(n.dtype()) ? parameters[0]->type.dtype : n.dtype();
  return with_channels_first(n, last, [&](const Term& x) {
    Values inputs{x.cast(dtype)};
    for (Value* list : parameters) inputs.push_back(n.term(list).cast(dtype).reshape({x.dim(1)}));
    return n.cast(n.add("BatchNorm", inputs, {{"epsilon", epsilon}}), n.dtype());
  });
}

Values batch_norm(SourceNode& n) {
  const bool infers = n.is("BNInfer");
  if (!infers && n.flag("is_training", true)) return as_tensorflow(n, "FusedBatchNorm", n.inputs());
  return by_statistics(n, channels_are_last(n, !infers), {n.input(1), n.input(2), n.input(3), n.input(4)},
                       n.real("epsilon", 1e-4F));
}

// Caffe's: the statistics are sums, and the fourth input is what to divide them by.
Values summed_batch_norm(SourceNode& n) {
  const double count = n.fixed_number(3);
  const auto given_or = [&](size_t slot, double value) {
    return has_input(n, slot) ? n.in(slot) : n.filled(n.shape(1), value, n.dtype(1));
  };
  const double factor = count == 0 ? 0 : 1 / count;
  return by_statistics(n, false, {given_or(4, 1), given_or(5, 0), n.in(1) * factor, n.in(2) * factor},
                       n.real("epsilon", 1e-5F));
}

// Caffe's Scale and Bias: the other inputs lie along the first one's axes from `axis` on.
Values scale(SourceNode& n) {
  const auto along = [&](size_t slot) {
    Dims dims = n.shape(slot);
    dims.resize(std::max(n.rank() - axis_in(n.integer("axis", 1), n.rank()), n.rank(slot)), 1);
    return n.in(slot).reshape(dims);
  };
  if (n.is("Bias")) return {n.in(0) + along(1)};
  return {has_input(n, 2) ? n.in(0) * along(1) + along(2) : n.in(0) * along(1)};
}

Values instance_norm(SourceNode& n) {
  return with_channels_first(n, channels_are_last(n, true), [&](const Term& x) {
    const auto list = [&](size_t slot) { return n.in(slot).cast(n.dtype()).reshape({x.dim(1)}); };
    return n.add("InstanceNorm", {x, list(1), list(2)}, {{"epsilon", n.real("epsilon", 1e-6F)}});
  });
}

// TorchAir leaves data_format at NHWC, and the kernel does not look at it.
Values group_norm(SourceNode& n) {
  return with_channels_first(n, layout_of(n) == "NHWC", [&](const Term& x) {
    const auto list = [&](size_t slot) { return n.in(slot).cast(n.dtype()).reshape({x.dim(1)}); };
    Value* const factors = list(1);
    return normalised_by_groups(x, n.integer("num_groups"), factors, list(2), n.real("eps", 1e-4F));
  });
}

// Gives the result, the mean, and the variance or the inverse of the deviation.
Values normalised_layer(SourceNode& n, const Term& x, int64_t axis, size_t gamma_slot) {
  const bool is_first = n.is("LayerNorm");
  const float epsilon = n.real("epsilon", is_first ? 1e-7F : 1e-5F);
  const Dims layer = part(x->type.dims, axis);
  const auto parameter = [&](size_t slot, double otherwise) {
    return has_input(n, slot) ? n.in(slot).cast(n.dtype()) : n.filled({}, otherwise, n.dtype());
  };
  const auto normalised = [&](const Term& gamma, const Term& beta) {
    return n.term(n.add("LayerNorm", {x, gamma.expand(layer), beta.expand(layer)},
                        {{"begin_norm_axis", axis}, {"begin_params_axis", axis}, {"epsilon", epsilon}}));
  };
  const Term gamma = parameter(gamma_slot, 1);
  const Term beta = parameter(gamma_slot + 1, 0);
  Values outputs{gamma->type.rank() <= std::ssize(layer)
                     ? normalised(gamma, beta)
                     : normalised(n.filled({}, 1, n.dtype()), n.filled({}, 0, n.dtype()))
                           .then("FusedMulAdd", gamma, beta)};
  const Term mean = x.reduce("Mean", count_up(axis, n.rank()));
  const Term variance = (x - mean).then("Square").reduce("Mean", count_up(axis, n.rank()));
  outputs.insert(outputs.end(), {mean, is_first ? variance : (variance + epsilon).then("Rsqrt"), x});
  return outputs;
}

Values layer_norm(SourceNode& n) {
  return normalised_layer(n, n.in(0), axis_in(n.integer("begin_norm_axis"), n.rank()), 1);
}

Values layer_norm_by_shape(SourceNode& n) {
  return normalised_layer(n, n.in(0), axis_in(-std::ssize(n.sizes_in(1)), n.rank()), 2);
}

Values add_layer_norm(SourceNode& n) {
  const Term sum = n.in(0) + n.input(1);
  return normalised_layer(n, has_input(n, 4) ? sum + n.input(4) : sum, axis_in(-n.rank(2), n.rank()), 2);
}

Values rms_norm(SourceNode& n) {
  const bool adds = n.is("AddRmsNorm");
  const Term x = adds ? n.in(0) + n.input(1) : n.in(0);
  const Term gamma = n.in(adds ? 2 : 1).cast(DType::f32);
  const Term wide = x.cast(DType::f32);
  const Ints axes = count_up(axis_in(-gamma->type.rank(), n.rank()), n.rank());
  const Term factor = (wide.then("Square").reduce("Mean", axes) + n.real("epsilon", 1e-6F)).then("Rsqrt");
  return {(wide * factor * gamma).cast(n.dtype()), factor, x};
}

Values local_response(SourceNode& n) {
  n.need_rank(0, 4);
  support(n.text("norm_region", "ACROSS_CHANNELS") == "ACROSS_CHANNELS", "it must work across channels");
  const int64_t size = (Dim(n.integer("depth_radius", 5)) * 2 + 1).value();
  return with_channels_first(n, channels_are_last(n, false), [&](const Term& x) {
    return local_response_norm(x, size, n.real("alpha", 1) * static_cast<float>(size), n.real("beta", 0.5F),
                               n.real("bias", 1));
  });
}

Values l2_normalize(SourceNode& n) {
  const Term squares = n.in(0).then("Square").reduce("Sum", n.integers("axis", count_up(0, n.rank())));
  return {n.in(0) * squares.then("Maximum", n.real("eps", 1e-4F)).then("Rsqrt")};
}

Values mean_variance_norm(SourceNode& n) {
  return {standardised(n.in(0), n.integers("axes", {0, 2, 3}), n.real("eps", 1e-9F))};
}

constexpr Importer importers[] = {
    {"AddLayerNorm", add_layer_norm},
    {"AddRmsNorm", rms_norm},
    {"BNInfer", batch_norm},
    {"BNInference", summed_batch_norm},
    {"BatchNorm", batch_norm},
    {"Bias", scale},
    {"GroupNorm", group_norm},
    {"GroupNormV2", group_norm},
    {"InstanceNorm", instance_norm},
    {"L2Normalize", l2_normalize},
    {"LRN", local_response},
    {"LayerNorm", layer_norm},
    {"LayerNormV3", layer_norm},
    {"LayerNormV4", layer_norm_by_shape},
    {"LogSoftmaxV2", softmax},
    {"MVNV2", mean_variance_norm},
    {"RmsNorm", rms_norm},
    {"Scale", scale},
    {"SoftmaxV2", softmax},
};

}  // namespace

std::span<const Importer> norm_importers() { return importers; }

}  // namespace omforge::air
