// SSD's prior boxes and detections.
#include <cmath>

#include "import/caffe/boxes.h"

namespace omforge::caffe {
namespace {

using Text = std::string_view;

Floats aspect_ratios(const Layer& l) {
  Floats ratios;
  const auto is_new = [&](float ratio) {
    const auto same = [&](float other) { return std::abs(ratio - other) < 1e-6F; };
    return !same(1) && std::ranges::none_of(ratios, same);
  };
  const Floats given = l.reals("aspect_ratio");
  support(given.size() <= 1024, "it has too many aspect ratios");
  for (const float ratio : given) {
    if (!is_new(ratio)) continue;
    ratios.push_back(ratio);
    if (l.flag("flip", true)) ratios.push_back(1 / ratio);
  }
  return ratios;
}

// The width and height of each box of a cell, in pixels.
Floats prior_sizes(const Layer& l) {
  const Floats smallest = l.reals("min_size");
  const Floats largest = l.reals("max_size");
  require(
      !smallest.empty() && smallest.size() <= 1024 && (largest.empty() || largest.size() == smallest.size()),
      "it needs a min_size, and a max_size for each or for none");
  Floats sizes;
  for (size_t i = 0; i < smallest.size(); ++i) {
    sizes.insert(sizes.end(), 2, smallest[i]);
    if (!largest.empty()) sizes.insert(sizes.end(), 2, std::sqrt(smallest[i] * largest[i]));
    for (const float ratio : aspect_ratios(l))
      sizes.insert(sizes.end(), {smallest[i] * std::sqrt(ratio), smallest[i] / std::sqrt(ratio)});
  }
  return sizes;
}

// It reads only its bottoms' shapes, so with fixed ones all this is folded.
Values prior_box(Layer& l) {
  const Term features = l.image(0);
  // The width and height that a setting gives, if it does.
  const auto given = [&](Text both, Text stem) -> std::optional<Term> {
    const float width = l.real(fmt::format("{}_w", stem), l.real(both, 0));
    const float height = l.real(fmt::format("{}_h", stem), l.real(both, 0));
    return width > 0 && height > 0 ? std::optional(l.numbers({width, height}, {2})) : std::nullopt;
  };
  const std::optional<Term> fixed_image = given("img_size", "img");
  const Term image = fixed_image ? *fixed_image : extent(l, l.image(1));
  const Term step = given("step", "step").value_or(image / extent(l, features));
  const Floats sizes = prior_sizes(l);
  const Term centres = (cells(l, features) + l.real("offset", 0.5F)) * step;
  const Term half = l.numbers(sizes, {std::ssize(sizes) / 2, 2}) * 0.5;
  Term boxes = box_between(l, (centres - half) / image, (centres + half) / image);
  if (l.flag("clip", false)) boxes = boxes.then("ClipByValue", 0, 1);

  const Floats variances = l.reals("variance", {0.1F});
  const Term spread = l.numbers(variances, {variances.size() == 1 ? 1 : 4}).expand(boxes->type.dims);
  return {l.term(l.concat({boxes, spread}, 0)).reshape({1, 2, product(boxes->type.dims)})};
}

// Offsets are [images, classes or 1, priors, 4].
Term decoded(Layer& l, Term offsets, const TextField& param, Text code, bool in_pixels) {
  const Dim count = offsets.dim(2);
  const Term both = l.in(2).reshape(reshaped(l.dims(2), {-1, count, 4}, false));
  const Term priors = both.slice(0, {0, 1});
  if (!param.get("variance_encoded_in_target", false)) offsets = offsets * both.slice(0, {1, 2});
  if (code == "CORNER" || code == "1") return priors + offsets;
  Term size = high_corner(priors) - low_corner(priors);
  if (in_pixels) size = size + 1;
  if (code == "CORNER_SIZE" || code == "3") return priors + offsets * box_between(l, size, size);
  support(code == "CENTER_SIZE" || code == "2", "there is no code_type {}", code);
  const Term centre = low_corner(priors) + size * (low_corner(offsets) + 0.5);
  return box_around(l, centre, size * high_corner(offsets).then("Exp"));
}

// The vendor's form has the same settings as Caffe's, but not in a message of their own.
Detections detect(Layer& l, const TextField& param, bool as_vendor, int64_t length) {
  const TextField& nms = param.has("nms_param") ? param["nms_param"] : param;
  support(nms.get("eta", 1.0F) == 1, "an eta other than 1 is not supported");
  const auto classes = param.get<int64_t>("num_classes", as_vendor ? 2 : 0);
  require(classes > 0 && l.rank(0) >= 1, "it needs a num_classes");
  const bool in_pixels = !param.get("normalized_bbox", true);
  const int64_t sets = param.get("share_location", true) ? 1 : classes;
  const Dim images = l.dims(0)[0];
  const Term offsets =
      l.in(0).reshape(reshaped(l.dims(0), {images, -1, sets, 4}, false)).transpose({0, 2, 1, 3});
  Term boxes = decoded(l, offsets, param, param.get<Text>("code_type", "CORNER"), in_pixels);
  if (param.get("clip", false)) {
    support(!in_pixels, "clipping boxes in pixels is not supported");
    boxes = boxes.then("ClipByValue", 0, 1);
  }

  const Term scores = l.in(1).reshape({images, offsets.dim(2), classes}).transpose({0, 2, 1});
  Detections found = suppress(l, boxes, scores,
                              {.least_score = param.get("confidence_threshold", as_vendor ? 0 : -INFINITY),
                               .most_overlap = nms.get("iou_threshold", nms.get("nms_threshold", 0.3F)),
                               .candidates = nms.get<int64_t>("top_k", as_vendor ? 200 : -1),
                               .in_pixels = in_pixels});
  const auto background = param.get<int64_t>("background_label_id", 0);
  found.valid = found.valid.then("LogicalAnd", l.positions(classes, 1).then("NotEqual", background));
  return merged(l, found, length);
}

Values detection_output(Layer& l) {
  const int64_t most = l.integer("keep_top_k", -1);
  return {caffe_table(l, detect(l, l.param(), false, most > 0 ? most : Dim::unlimited))};
}

// With --op_name_map, the settings are still Caffe's, and there may be one top only.
Values vendor_detection_output(Layer& l) {
  const TextField& param = l.param().line > 0 ? l.param() : l.message()["detection_output_param"];
  const auto most = std::min<int64_t>(param.get<int64_t>("keep_top_k", -1), INT32_MAX);
  const int64_t length = most > 0 ? most : 1024;
  const Detections found = detect(l, param, true, length);
  const Values columns{l.positions(found.valid.dim(0), 1), found.labels, found.scores, found.boxes,
                       l.number(0)};
  Value* const rows = table(l, found, columns, ceil_div(length, 128) * 128);
  return l.tops() == 1 ? Values{rows} : Values{vendor_count(l, found), rows};
}

constexpr Importer importers[] = {
    {"DetectionOutput", detection_output,
     "detection_output_param num_classes share_location background_label_id nms_param code_type "
     "variance_encoded_in_target keep_top_k confidence_threshold clip normalized_bbox save_output_param "
     "visualize visualize_threshold save_file",
     false},
    {"PriorBox", prior_box,
     "prior_box_param min_size max_size aspect_ratio flip clip variance img_size img_h img_w step step_h "
     "step_w offset"},
    {"SSDDetectionOutput", vendor_detection_output,
     "ssddetectionoutput_param num_classes share_location background_label_id iou_threshold top_k eta "
     "variance_encoded_in_target code_type keep_top_k confidence_threshold"},
};

}  // namespace

std::span<const Importer> ssd_importers() { return importers; }

}  // namespace omforge::caffe
