// Convolution, pooling and resizing.
#include <cmath>
#include <utility>

#include "import/caffe/layer.h"

namespace omforge::caffe {
namespace {

using Text = std::string_view;

// A setting for each spatial axis: one for all, a list, or `<stem>_h` and `<stem>_w`.
Ints per_axis(const Layer& l, Text name, Text stem, int64_t otherwise) {
  const int64_t axes = l.rank() - 2;
  Ints values = l.integers(name);
  if (values.size() <= 1) values.assign(axes, l.integer(name, otherwise));
  require(std::ssize(values) == axes, "{} has {} entries for {} axes", name, values.size(), axes);
  for (const TextField& field : l.param().fields) {
    const Text given = field.name;
    if (axes != 2 || given.size() != stem.size() + 2 || !given.starts_with(stem)) continue;
    values[given.back() == 'h' ? 0 : 1] = field.as<int64_t>();
  }
  return values;
}

// In the vendor's form: an entry for every axis, and pads in pairs. One spatial axis gets a height of 1.
struct Geometry {
  Ints window, strides, dilations, pads;

  explicit Geometry(const Layer& l) {
    support(l.rank() >= 3 && l.rank() <= 5, "a window over a bottom of {} is not supported",
            to_string(l.dims()));
    const auto for_all_axes = [&](Ints values, int64_t fill) {
      values.insert(values.begin(), l.rank() == 3 ? 3 : 2, fill);
      return values;
    };
    window = for_all_axes(per_axis(l, "kernel_size", "kernel", 0), 1);
    strides = for_all_axes(per_axis(l, "stride", "stride", 1), 1);
    dilations = for_all_axes(per_axis(l, "dilation", "dilation", 1), 1);
    const Ints sides = for_all_axes(per_axis(l, "pad", "pad", 0), 0);
    for (const int64_t side : std::span(sides).subspan(2)) pads.insert(pads.end(), 2, side);
    windows();  // refuses absurd ones
  }

  Windows windows() const { return {{window.begin() + 2, window.end()}, strides, dilations, pads}; }
};

// Each bottom goes through the same filter to its own top.
Values convolve(Layer& l, int64_t groups, bool transposed) {
  support(l.axis(1) == 1, "channels along another axis than 1 are not supported");
  const Geometry g(l);
  const int64_t outputs = l.positive("num_output");
  const int64_t inputs = l.dims()[1].value();
  require(inputs % groups == 0 && outputs % groups == 0, "{} and {} channels do not split into {} groups",
          inputs, outputs, groups);
  Ints sizes = g.window;
  sizes[0] = transposed ? inputs : outputs;
  sizes[1] = (transposed ? outputs : inputs) / groups;
  Value* const filter = l.blob(0, sizes, "weight_filler");
  Value* const bias = l.bias(1, {outputs}, true);

  const std::string op = fmt::format("Conv{}D{}", sizes.size() - 2, transposed ? "TransposeD" : "");
  const Attrs attrs{{"strides", g.strides}, {"pads", g.pads}, {"dilations", g.dilations}, {"groups", groups}};
  Values tops;
  for (Value* input : l.inputs()) {
    Term x = l.term(input);
    if (l.rank() == 3) x = x.reshape({x.dim(0), x.dim(1), 1, x.dim(2)});
    const Term y = l.term(l.add(op, {x, filter, bias}, attrs));
    if (transposed && y->constant() == nullptr && y->type.fixed())
      y->producer->set_attr("input_size", y->type.sizes());
    tops.push_back(l.rank() == 3 ? y.reshape({y.dim(0), y.dim(1), y.dim(3)}) : y);
  }
  return tops;
}

Values convolution(Layer& l) { return convolve(l, l.positive("group", 1), false); }
Values deconvolution(Layer& l) { return convolve(l, l.positive("group", 1), true); }
Values depthwise(Layer& l) { return convolve(l, std::max<int64_t>(l.image().size(1), 1), false); }

// What each tap of the window sees, as [images, channels, taps, rows, columns].
Term patches(Layer& l, const Geometry& g, const Dims& counts, float fill) {
  constexpr int64_t most_taps = 1024;
  const Windows windows = g.windows();
  support(windows[0].size * windows[1].size <= most_taps, "its window has more than {} cells", most_taps);
  const auto reach = [&](int i) { return (counts[i] - 1) * windows[i].stride + 1; };
  const auto beyond = [&](int i) {
    return greatest(reach(i) + windows[i].place(0, windows[i].size - 1) - l.dims()[i + 2], 0);
  };
  const Term x = l.term(
      l.pad(l.image(), {0, 0, 0, 0, g.pads[0], beyond(0), g.pads[2], beyond(1)}, "constant", l.number(fill)));
  Values taps;
  for (int64_t tap = 0; tap < windows[0].size * windows[1].size; ++tap) {
    const int64_t top = tap / windows[1].size * windows[0].dilation;
    const int64_t left = tap % windows[1].size * windows[1].dilation;
    Value* const seen =
        l.slice(x, {0, 0, top, left}, {x.dim(0), x.dim(1), top + reach(0), left + reach(1)}, g.strides);
    taps.push_back(l.reshape(seen, {x.dim(0), x.dim(1), 1, counts[0], counts[1]}));
  }
  return l.term(l.concat(taps, 2));
}

Values im2col(Layer& l) {
  const Term x = l.image();
  const Geometry g(l);
  const Dims counts{g.windows().positions(0, x.dim(2)), g.windows().positions(1, x.dim(3))};
  const Term y = patches(l, g, counts, 0);
  return {y.reshape({y.dim(0), y.dim(1) * y.dim(2), y.dim(3), y.dim(4)})};
}

// Where in its plane each maximum lies.
Term pooling_mask(Layer& l, const Geometry& g, const Dims& counts) {
  const Term tap = l.term(l.add("ArgMaxV2", {patches(l, g, counts, -INFINITY), l.scalar(2, DType::i64)},
                                {{"dtype", DType::i32}}));
  const auto start = [&](int i) {
    return l.term(l.iota(counts[i])).cast(DType::i32).reshape(aligned({counts[i]}, i, 2)) * g.strides[i + 2] -
           g.pads[2 * i];
  };
  return (start(0) + tap / g.window[3]) * l.dims()[3] + start(1) + tap.then("Mod", g.window[3]);
}

bool averages(const Layer& l) { return l.word("pool", {"MAX", "AVE"}, "MAX") == "AVE"; }

Value* pool(Layer& l, Attrs attrs) {
  if (averages(l)) attrs.push_back({"exclusive", false});
  return l.add(averages(l) ? "AvgPoolV2" : "MaxPoolV3", {l.image()}, std::move(attrs));
}

Values pooling(Layer& l) {
  if (l.flag("global_pooling", false) || l.rank() == 2)
    return {l.in().reduce(averages(l) ? "Mean" : "Max", count_up(2, l.rank()))};
  const Geometry g(l);
  const bool round_up = l.flag("ceil_mode", true) && !l.flag("torch_pooling", false) &&
                        l.word("round_mode", {"CEIL", "FLOOR"}, "CEIL") == "CEIL";
  const Term y = l.term(
      pool(l, {{"ksize", g.window}, {"strides", g.strides}, {"pads", g.pads}, {"ceil_mode", round_up}}));
  if (l.tops() == 1 || averages(l)) return {y};
  l.departs("gives no mask of a Pooling", false);
  return {y, pooling_mask(l, g, {y.dim(2), y.dim(3)})};
}

Values pyramid_pooling(Layer& l) {
  constexpr int64_t most_levels = 12;
  const Term x = l.image();
  const int64_t levels = l.positive("pyramid_height");
  support(levels <= most_levels, "it has more than {} levels", most_levels);
  Values parts;
  for (int64_t bins = 1; bins < 1 << levels; bins *= 2) {
    Ints window{1, 1};
    Ints pads;
    for (const int axis : {2, 3}) {
      window.push_back(ceil_div(x.size(axis), bins));
      pads.insert(pads.end(), 2, (window.back() * bins - x.size(axis) + 1) / 2);
    }
    const Term y =
        l.term(pool(l, {{"ksize", window}, {"strides", window}, {"pads", pads}, {"ceil_mode", true}}));
    parts.push_back(levels == 1 ? y : y.reshape({y.dim(0), y.dim(1) * y.dim(2) * y.dim(3)}));
  }
  return {l.concat(parts, 1)};
}

Value* resized(Layer& l, Text op, Value* x, const Dims& size, bool align_corners) {
  return l.add(op, {x, l.cast(l.Builder::dims(size), DType::i32)}, {{"align_corners", align_corners}});
}

// SegNet's: each value goes back to where a pooling found it.
Values unpool(Layer& l) {
  const Term x = l.image();
  const auto size = [&](int axis, char letter) -> Dim {
    const auto setting = [&](Text stem, int64_t otherwise) {
      return l.integer(fmt::format("{}_{}", stem, letter), otherwise);
    };
    if (setting("upsample", 0) > 0) return setting("upsample", 0);
    return x.dim(axis) * setting("scale", l.integer("scale", 2)) -
           (l.flag(fmt::format("pad_out_{}", letter), false) ? 1 : 0);
  };
  const Dims result{x.dim(0), x.dim(1), size(2, 'h'), size(3, 'w')};
  const Dims planes{x.dim(0), x.dim(1), l.count(2, 4)};
  const Term zeros = l.number(0).expand({x.dim(0), x.dim(1), result[2] * result[3]});
  const Term places = l.term(l.bottom(1).value).cast(DType::i32).reshape(planes);
  l.departs("has no Upsample with a mask", false);
  return {l.reshape(l.add("ScatterElements", {zeros, places, x.reshape(planes)}, {{"axis", 2}}), result)};
}

// In YOLO's Caffe, `scale` is the factor. The vendor calls that `stride`, and multiplies the values by
// `scale`.
Values upsample(Layer& l) {
  if (l.bottoms() == 2) return unpool(l);
  const Term x = l.image();
  float scale = l.real("scale", 1);
  int64_t factor = l.positive("stride", 2);
  if (scale != 1 && !l.has("stride") && !l.has("stride_h") && !l.has("stride_w")) {
    require(scale >= 1 && scale <= 1024 && scale == std::floor(scale), "it cannot enlarge by {}", scale);
    factor = static_cast<int64_t>(std::exchange(scale, 1));
    l.departs("multiplies by the scale of an Upsample, rather than enlarging by it", true);
  }
  const auto along = [&](Text name) { return l.has("stride") ? factor : l.positive(name, factor); };
  const Dims size{x.dim(2) * along("stride_h"), x.dim(3) * along("stride_w")};
  const Term y = l.term(resized(l, "ResizeNearestNeighborV2", x, size, false));
  return {scale == 1 ? y : y * scale};
}

// DeepLab's. Its pads can only cut.
Values interpolate(Layer& l) {
  const int64_t before = l.integer("pad_beg", 0);
  const int64_t after = l.integer("pad_end", 0);
  require(before <= 0 && after <= 0 && before > INT32_MIN, "its pads cannot be positive");
  Term x = l.image();
  Dims size;
  for (const int axis : {2, 3}) {
    x = x.slice(axis, {-before, x.dim(axis) + after});
    const Dim shrunk = (x.dim(axis) - 1) / l.positive("shrink_factor", 1) + 1;
    if (l.bottoms() > 1)
      size.push_back(l.image(1).dim(axis));
    else if (l.integer("height", 0) > 0)
      size.emplace_back(l.positive(axis == 2 ? "height" : "width"));
    else
      size.push_back((shrunk - 1) * l.positive("zoom_factor", 1) + 1);
  }
  return {resized(l, "ResizeBilinearV2", x, size, true)};
}

constexpr Text convolution_settings =
    "convolution_param num_output bias_term pad pad_h pad_w kernel_size kernel_h kernel_w stride stride_h "
    "stride_w dilation dilation_h dilation_w group axis force_nd_im2col";

constexpr Importer importers[] = {
    {"Convolution", convolution, convolution_settings},
    {"ConvolutionDepthwise", depthwise, convolution_settings, false},
    {"Deconvolution", deconvolution, convolution_settings},
    {"DepthwiseConvolution", convolution, convolution_settings},
    {"Im2col", im2col, convolution_settings, false},
    {"Interp", interpolate,
     "interp_param height width zoom_factor shrink_factor pad_beg pad_end use_blob_size", false},
    {"Pooling", pooling,
     "pooling_param pool pad pad_h pad_w kernel_size kernel_h kernel_w stride stride_h stride_w "
     "global_pooling round_mode ceil_mode torch_pooling"},
    {"SPP", pyramid_pooling, "spp_param pyramid_height pool"},
    {"Upsample", upsample,
     "upsample_param scale stride stride_h stride_w scale_h scale_w pad_out_h pad_out_w upsample_h "
     "upsample_w"},
};

}  // namespace

std::span<const Importer> window_importers() { return importers; }

}  // namespace omforge::caffe
