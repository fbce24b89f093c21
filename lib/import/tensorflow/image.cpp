// Resizing, cropping, contrast, and moving pixels into channels.
#include <numbers>

#include "core/maths.h"
#include "import/forms.h"
#include "import/tensorflow/channels.h"
#include "import/tensorflow/node.h"

namespace omforge::tensorflow {
namespace {

Term image_in(SourceNode& n) {
  n.need_rank(0, 4);
  return channels_first(n.in(0).cast(DType::f32));
}

// Only the nearest neighbour keeps the input's type.
Values resize(SourceNode& n) {
  const bool blends = n.is("ResizeBilinear");
  const Term y = channels_last(n.term(n.add(
      fmt::format("{}V2", n.def().op), {image_in(n), n.input(1)},
      {{"align_corners", n.flag("align_corners")}, {"half_pixel_centers", n.flag("half_pixel_centers")}})));
  support(blends || size_of(n.dtype()) < 8, "it does not take {}", name_of(n.dtype()));
  return {blends ? y : y.cast(n.dtype())};
}

// A pixel of the result, along one of the two axes.
struct Pixel {
  int64_t axis;
  float position;
  float scale;  // the distance to the next, in the source
};

// How much of each source pixel goes into it.
using Blend = void (*)(const SourceNode& n, Pixel pixel, std::span<float> weights);

// TensorFlow looks its weights up in a table, and with half-pixel centres drops the taps that lie outside.
void cubic(const SourceNode& n, Pixel result, std::span<float> weights) {
  const auto [axis, position, scale] = result;
  constexpr double table_size = 1024;
  const bool centred = n.flag("half_pixel_centers");
  const double a = centred ? -0.5 : -0.75;
  const float place = centred ? (position + 0.5F) * scale - 0.5F : position * scale;
  const double low = maths::floor(place);
  const double past = maths::round_to_even((place - low) * table_size) / table_size;
  float total = 0;
  for (const int tap : {-1, 0, 1, 2}) {
    const double d = maths::abs(tap - past);
    const int64_t pixel = static_cast<int64_t>(low) + tap;
    const int64_t inside = std::clamp<int64_t>(pixel, 0, std::ssize(weights) - 1);
    if (centred && pixel != inside) continue;
    const auto weight =
        static_cast<float>(d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4));
    weights[inside] += weight;
    total += weight;
  }
  for (float& weight : weights) weight /= total;
}

void area(const SourceNode&, Pixel result, std::span<float> weights) {
  const auto [axis, position, scale] = result;
  const float from = position * scale;
  const float to = (position + 1) * scale;
  for (auto pixel = static_cast<int64_t>(from); static_cast<float>(pixel) < to; ++pixel) {
    const auto edge = static_cast<float>(pixel);
    weights[std::min(pixel, std::ssize(weights) - 1)] +=
        (std::min(to, edge + 1) - std::max(from, edge)) / scale;
  }
}

// At a distance from its centre.
double kernel_at(Bytes kind, double d) {
  if (kind == "box") return d < 0.5 ? 1 : d == 0.5 ? 0.5 : 0;
  if (kind == "triangle") return std::max(1 - d, 0.0);
  if (kind == "gaussian") return d < 1.5 ? maths::exp(-2 * d * d) : 0;
  if (kind == "keyscubic") {
    if (d < 1) return (1.5 * d - 2.5) * d * d + 1;
    return d < 2 ? ((2.5 - 0.5 * d) * d - 4) * d + 2 : 0;
  }
  if (kind == "mitchellcubic") {
    if (d < 1) return ((21 * d - 36) * d * d + 16) / 18;
    return d < 2 ? (((36 - 7 * d) * d - 60) * d + 32) / 18 : 0;
  }
  support(kind == "lanczos1" || kind == "lanczos3" || kind == "lanczos5", "there is no kernel {}", kind);
  const double radius = kind.back() - '0';
  const double angle = std::numbers::pi * d;
  if (d > radius) return 0;
  return d <= 1e-3 ? 1 : radius * maths::sin(angle) * maths::sin(angle / radius) / (angle * angle);
}

// What tf.image.resize writes with antialias, which widens the kernel when shrinking.
void by_kernel(const SourceNode& n, Pixel result, std::span<float> weights) {
  require(n.fixed(2).size() == 2 && n.fixed(3).size() == 2, "it needs two scales and two translations");
  const float scale = 1 / static_cast<float>(n.fixed(2).at(result.axis));
  const float place =
      (result.position + 0.5F) * scale - static_cast<float>(n.fixed(3).at(result.axis)) * scale;
  if (place < 0 || place > static_cast<float>(weights.size())) return;
  const float width = n.flag("antialias", true) ? std::max(scale, 1.0F) : 1;
  const Bytes kind = n.text("kernel_type", "lanczos3");
  float total = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    weights[i] =
        static_cast<float>(kernel_at(kind, maths::abs((static_cast<float>(i) + 0.5F - place) / width)));
    total += weights[i];
  }
  for (float& weight : weights) weight = total == 0 ? 0 : weight / total;
}

// Each axis in turn is multiplied by a constant matrix.
template <Blend blend>
Values resize_by_matrices(SourceNode& n) {
  const Ints sizes = n.fixed(1).ints();
  require(sizes.size() == 2, "it needs a height and a width");
  Term x = image_in(n);
  for (const int64_t axis : {1, 0}) {
    const int64_t size = sizes[axis];
    const int64_t source = x.size(3);
    support(source > 0 && size > 0 && size <= (1 << 26) / source, "cannot resize {} pixels to {}", source,
            size);
    const int64_t ends = n.flag("align_corners") && size > 1 ? 1 : 0;
    const float scale = static_cast<float>(source - ends) / static_cast<float>(size - ends);
    Floats weights(size * source);
    for (int64_t i = 0; i < size; ++i)
      blend(n, {axis, static_cast<float>(i), scale}, std::span(weights).subspan(i * source, source));
    x = matrix_product(x, n.term(n.constant(Weight::of(std::move(weights), {size, source}))), false, true)
            .transposed();
  }
  return {channels_last(x)};
}

// The places of one side of every crop, in pixels: [boxes, size].
Term crop_places(SourceNode& n, int64_t axis, int64_t size) {
  const Term last = n.term(n.dim(n.shape()[axis + 1] - 1)).cast(DType::f32);
  const Term from = n.in(1).slice(1, {axis, axis + 1});
  const Term to = n.in(1).slice(1, {axis + 2, axis + 3});
  if (size == 1) return (from + to) * 0.5 * last;
  return from * last + n.term(n.iota(size)).cast(DType::f32) * ((to - from) * last / (size - 1));
}

Values crop_and_resize(SourceNode& n) {
  n.need_rank(0, 4);
  n.need_rank(1, 2);
  const Dims& image = n.shape();
  const Dim boxes = n.shape(1)[0];
  const Ints sizes = n.fixed(3).ints();
  require(sizes.size() == 2 && sizes[0] > 0 && sizes[1] > 0, "cannot crop to {}", to_string(sizes));
  const Term ys = crop_places(n, 0, sizes[0]).reshape({boxes, sizes[0], 1});
  const Term xs = crop_places(n, 1, sizes[1]).reshape({boxes, 1, sizes[1]});

  const Term pixels = n.in(0).cast(DType::f32).reshape({image[0] * image[1] * image[2], image[3]});
  const Term top = n.in(2).cast(DType::i64).reshape({boxes, 1, 1}) * image[1];
  const auto pixel = [&](const Term& y, const Term& x) {
    const auto index = [](const Term& place, const Dim& size) {
      return place.cast(DType::i64).then("ClipByValue", 0, size - 1);
    };
    return n.term(n.gather(pixels, (top + index(y, image[1])) * image[2] + index(x, image[2]), 0));
  };
  const auto by_channel = [](const Term& x) { return x.reshape(joined({x->type.dims, {1}})); };
  const auto between = [&](const Term& place, const auto& at) {
    const Term low = place.then("Floor");
    const Term first = at(low);
    return first + (at(low + 1) - first) * by_channel(place - low);
  };
  const auto row = [&](const Term& y) { return between(xs, [&](const Term& x) { return pixel(y, x); }); };
  const Term crops = n.text("method") == "nearest" ? pixel(ys + 0.5, xs + 0.5) : between(ys, row);

  const auto inside = [](const Term& place, const Dim& size) {
    return place.then("GreaterEqual", 0).then("LogicalAnd", place.then("LessEqual", size - 1));
  };
  return {crops.where(by_channel(inside(ys, image[1]).then("LogicalAnd", inside(xs, image[2]))),
                      n.real("extrapolation_value", 0))};
}

Values move_blocks(SourceNode& n) {
  n.need_rank(0, 4);
  const bool last = n.text("data_format", "NHWC") == "NHWC";
  const Term x = last ? channels_first(n.in(0)) : n.in(0);
  const int64_t block = n.integer("block_size");
  const Term y = n.is("DepthToSpace") ? depth_to_space(x, block) : space_to_depth(x, block);
  return {last ? channels_last(y) : y};
}

Values adjust_contrast(SourceNode& n) {
  require(n.rank() >= 3, "it needs an image");
  n.need_rank(1, 0);
  const Term mean = n.in(0).reduce("Mean", {n.rank() - 3, n.rank() - 2});
  return {(n.in(0) - mean) * n.in(1).cast(n.dtype()) + mean};
}

constexpr Importer importers[] = {
    {"AdjustContrastv2", adjust_contrast},
    {"CropAndResize", crop_and_resize},
    {"DepthToSpace", move_blocks},
    {"ResizeArea", resize_by_matrices<area>},
    {"ResizeBicubic", resize_by_matrices<cubic>},
    {"ResizeBilinear", resize},
    {"ResizeNearestNeighbor", resize},
    {"ScaleAndTranslate", resize_by_matrices<by_kernel>},
    {"SpaceToDepth", move_blocks},
};

}  // namespace

std::span<const Importer> image_importers() { return importers; }

}  // namespace omforge::tensorflow
