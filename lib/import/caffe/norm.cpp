// Softmax and the normalisations.
#include "import/caffe/layer.h"
#include "import/forms.h"

namespace omforge::caffe {
namespace {

Values softmax(Layer& l) { return {l.add("SoftmaxV2", {l.in()}, {{"axes", Ints{l.axis(1)}}})}; }

Term with_own_statistics(Term x, float epsilon) {
  Ints axes = count_up(1, x->type.rank());
  axes[0] = 0;
  const Term centred = x - x.reduce("Mean", axes);
  return centred * (centred.then("Square").reduce("Mean", axes) + epsilon).then("Rsqrt");
}

// The statistics are running sums, and the third blob is what to divide them by.
Values batch_norm(Layer& l) {
  require(l.rank() >= 2, "it needs a channel axis");
  const float epsilon = l.real("eps", 1e-5F);
  if (!l.flag("use_global_stats", true)) {
    l.warn(
        "with use_global_stats: false it measures each batch, as in training; remove that line if that is "
        "not meant");
    return {with_own_statistics(l.in(), epsilon)};
  }
  support(l.blobs().size() <= 3, "it has {} blobs, where Caffe's own has 3", l.blobs().size());
  const int64_t channels = l.dims()[1].value();
  const auto count = static_cast<float>(l.blob(2, {1})->constant()->at(0));
  const auto statistic = [&](size_t index) {
    return l.constant(l.blob(index, {channels})->constant()->scaled({count == 0 ? 0 : 1 / count}, {1}));
  };
  Value* const mean = statistic(0);
  const auto all = [&](float value) { return l.numbers(Floats(channels, value), {channels}); };
  return l.by_channel([&](Term x) {
    return l.add("BatchNorm", {x, all(1), all(0), mean, statistic(1)}, {{"epsilon", epsilon}});
  });
}

// SegNet's and ENet's, once their script has folded the statistics into a scale and a shift.
Values folded_batch_norm(Layer& l) {
  if (l.word("bn_mode", {"LEARN", "INFERENCE"}, "LEARN") != "INFERENCE") {
    throw Error(Code::unsupported_operator, "only bn_mode: INFERENCE is supported",
                "convert the files that the project's compute_bn_statistics.py writes");
  }
  require(l.rank() >= 2, "it needs a channel axis");
  support(l.blobs().size() <= 2, "it has {} blobs, where SegNet's has 2", l.blobs().size());
  const Dims channels = aligned({l.dims()[1]}, 1, l.rank());
  return {l.in() * l.blob(0, channels) + l.blob(1, channels)};
}

// Within a channel, the mean square around each element is an average pooling.
Values local_response(Layer& l) {
  const Term x = l.image();
  const int64_t size = l.positive("local_size", 5);
  const float alpha = l.real("alpha", 1);
  const float beta = l.real("beta", 0.75F);
  require(size % 2 == 1, "its local_size must be odd");
  if (l.word("norm_region", {"ACROSS_CHANNELS", "WITHIN_CHANNEL"}, "ACROSS_CHANNELS") == "ACROSS_CHANNELS")
    return {local_response_norm(x, size, alpha, beta, l.real("k", 1))};
  const Attrs window{{"ksize", Ints{1, 1, size, size}}, {"pads", Ints(4, size / 2)}, {"exclusive", false}};
  const Term mean = l.term(l.add("AvgPoolV2", {x.then("Square")}, window));
  return {x / mean.then("FusedMulAdd", alpha, 1).then("Pow", beta)};
}

Values mean_variance_norm(Layer& l) {
  const Ints axes = count_up(l.flag("across_channels", false) ? 1 : 2, l.rank());
  if (!l.flag("normalize_variance", true)) return {l.in() - l.in().reduce("Mean", axes)};
  return {standardised(l.in(), axes, l.real("eps", 1e-9F))};
}

// SSD's has a learned length. The layer of that name in face recognition has no settings and no blob.
Values normalize(Layer& l) {
  require(l.rank() >= 2, "it needs a channel axis");
  const Ints axes = l.flag("across_spatial", true) ? count_up(1, l.rank()) : Ints{1};
  const Term unit =
      l.in() * (l.in().then("Square").reduce("Sum", axes) + l.real("eps", 1e-10F)).then("Rsqrt");
  support(!l.message().has("normalize_param"), "the form with normalize_param is not supported");
  if (l.blobs().empty() && !l.message().has("norm_param")) return {unit};
  const Dim channels = l.flag("channel_shared", true) ? 1 : l.dims()[1];
  return {unit * l.blob(0, aligned({channels}, 1, l.rank()), "scale_filler", 1)};
}

constexpr Importer importers[] = {
    {"BN", folded_batch_norm, "bn_param bn_mode", false},
    {"BatchNorm", batch_norm, "batch_norm_param use_global_stats moving_average_fraction eps"},
    {"LRN", local_response, "lrn_param local_size alpha beta norm_region k"},
    {"MVN", mean_variance_norm, "mvn_param normalize_variance across_channels eps"},
    {"Normalize", normalize, "norm_param across_spatial channel_shared eps"},
    {"Softmax", softmax, "softmax_param axis"},
};

}  // namespace

std::span<const Importer> norm_importers() { return importers; }

}  // namespace omforge::caffe
