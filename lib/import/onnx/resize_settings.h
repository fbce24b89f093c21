// What the settings of a Resize mean: which places of the source make up each place of the result.
#pragma once

#include <cmath>

#include "core/image.h"
#include "import/onnx/node.h"

namespace omforge::onnx::resizing {

struct Axis {
  int64_t from, to;
  float scale = 1;
  float start = 0, end = 1;  // of the region of interest

  bool unchanged() const { return to == from && scale == 1 && start == 0 && end == 1; }
};

struct Tap {
  int64_t index;
  float weight;
};

// The source places that count for one of the result, in order. None do outside the region of interest.
using Taps = std::vector<Tap>;

// Where the index is not the last one's, it must be higher.
inline void add_tap(Taps& taps, int64_t index, float weight) {
  if (taps.empty() || taps.back().index != index) taps.push_back({index, 0});
  taps.back().weight += weight;
}

class Settings {
 public:
  explicit Settings(const SourceNode& n)
      : mode_(n.text("mode", "nearest")),
        transform_(n.text("coordinate_transformation_mode", n.opset() < 11 ? "asymmetric" : "half_pixel")),
        rounding_(n.text("nearest_mode", n.opset() < 11 ? "" : "round_prefer_floor")),
        cubic_(n.real("cubic_coeff_a", -0.75F)),
        antialias_(n.flag("antialias")),
        exclude_outside_(n.flag("exclude_outside")) {
    require(mode_ == "nearest" || mode_.ends_with("linear") || mode_ == "cubic", "there is no mode \"{}\"",
            mode_);
  }

  bool crops() const { return transform_ == "tf_crop_and_resize"; }

  // For a nearest neighbour, this holds only for whole scales.
  std::optional<Sampling> as_sampling(const Dims& size) const {
    const bool several = never_exceeds(2, size[0]) && never_exceeds(2, size[1]);
    const bool half_pixel = transform_ == "half_pixel" || (transform_ == "pytorch_half_pixel" && several);
    const bool asymmetric = transform_ == "asymmetric";
    if (mode_ == "nearest") {
      const bool repeats = asymmetric ? rounding_.empty() || rounding_ == "floor"
                                      : half_pixel && rounding_.starts_with("round");
      return repeats ? std::optional(Sampling{false}) : std::nullopt;
    }
    const bool align_corners = transform_ == "align_corners";
    if (mode_ == "cubic" || antialias_ || !(half_pixel || asymmetric || align_corners)) return std::nullopt;
    return Sampling{true, align_corners, half_pixel};
  }

  // An axis may have millions of places, so the caller lends one list for all.
  void find_taps(const Axis& axis, int64_t position, Taps& taps) const {
    taps.clear();
    const float place = source_place(axis, static_cast<float>(position));
    if (crops() && !(place >= 0 && place <= static_cast<float>(axis.from - 1))) return;
    if (mode_ == "nearest") return add_tap(taps, nearest(axis, place), 1);
    blend(axis, place, taps);
  }

  // How far from a place its taps lie.
  double reach(const Axis& axis) const {
    return (mode_ == "nearest" ? 0 : mode_ == "cubic" ? 2 : 1) / narrowing(axis);
  }

 private:
  double narrowing(const Axis& axis) const { return antialias_ ? std::min(axis.scale, 1.0F) : 1; }

  // In float32, as runtimes do it, since that decides the ties.
  float source_place(const Axis& axis, float x) const {
    const auto from = static_cast<float>(axis.from);
    const auto to = static_cast<float>(axis.to);
    const float centred = (x + 0.5F) / axis.scale - 0.5F;
    if (transform_ == "half_pixel") return centred;
    if (transform_ == "pytorch_half_pixel") return to > 1 ? centred : 0;
    if (transform_ == "half_pixel_symmetric") return from / 2 * (1 - to / (axis.scale * from)) + centred;
    if (transform_ == "tf_half_pixel_for_nn") return (x + 0.5F) / axis.scale;
    if (transform_ == "align_corners") return to > 1 ? x * (from - 1) / (to - 1) : 0;
    if (transform_ == "asymmetric") return x / axis.scale;
    require(crops(), "there is no coordinate transformation \"{}\"", transform_);
    if (to == 1) return (axis.start + axis.end) / 2 * (from - 1);
    return axis.start * (from - 1) + x * (axis.end - axis.start) * (from - 1) / (to - 1);
  }

  int64_t nearest(const Axis& axis, float place) const {
    float index = std::floor(place);
    if (rounding_ == "ceil" || (rounding_.empty() && axis.scale < 1)) index = std::ceil(place);
    if (rounding_ == "round_prefer_floor") index = std::ceil(place - 0.5F);
    if (rounding_ == "round_prefer_ceil") index = std::floor(place + 0.5F);
    return std::clamp<int64_t>(truncate<int64_t>(index), 0, axis.from - 1);
  }

  double weight_at(double distance) const {
    if (mode_ != "cubic") return std::max(1 - distance, 0.0);
    if (distance <= 1) return ((cubic_ + 2) * distance - (cubic_ + 3)) * distance * distance + 1;
    return distance < 2 ? cubic_ * (((distance - 5) * distance + 8) * distance - 4) : 0;
  }

  void blend(const Axis& axis, double place, Taps& taps) const {
    const auto last = truncate<int64_t>(std::floor(place + reach(axis)));
    double total = 0;
    for (auto index = truncate<int64_t>(std::ceil(place - reach(axis))); index <= last; ++index) {
      const double weight = weight_at(std::abs(static_cast<double>(index) - place) * narrowing(axis));
      const int64_t inside = std::clamp<int64_t>(index, 0, axis.from - 1);
      if (weight == 0 || (exclude_outside_ && inside != index)) continue;
      add_tap(taps, inside, static_cast<float>(weight));
      total += weight;
    }
    for (Tap& tap : taps) tap.weight = static_cast<float>(tap.weight / total);
  }

  std::string mode_, transform_, rounding_;
  double cubic_;
  bool antialias_, exclude_outside_;
};

}  // namespace omforge::onnx::resizing
