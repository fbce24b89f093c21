// YOLO's layers: Darknet's, the vendor's, and those of MobileNet-YOLO.
#include "import/caffe/boxes.h"

namespace omforge::caffe {
namespace {

// Darknet means to move squares of pixels into channels, but takes the image to have the shape of the result
// of the opposite move. Networks are trained with that.
Values reorg(Layer& l) {
  const Term x = l.image();
  const int64_t stride = l.positive("stride", 2);
  const Dim area = Dim(stride) * stride;
  const Dim &n = x.dim(0), &c = x.dim(1), &h = x.dim(2), &w = x.dim(3);
  l.departs("orders the channels of a Reorg otherwise than Darknet", true);
  if (l.flag("reverse", false)) {
    const Term squares = x.reshape({n, stride, stride, c / area, h, w}).transpose({0, 3, 4, 1, 5, 2});
    return {squares.reshape({n, c / area, h * stride, w * stride})};
  }
  const Term squares = x.reshape({n, c / area, h, stride, w, stride}).transpose({0, 3, 5, 1, 2, 4});
  return {squares.reshape({n, c * area, h / stride, w / stride})};
}

// A head's predictions, each as [images, anchors, its numbers, cells].
struct Head {
  Term centre, size, object, classes;
};

// With `background`, the chance of an object is one more class.
Head activated(Layer& l, Term x, int64_t anchors, int64_t classes, bool softmax, bool background = false) {
  require(may_equal(x.dim(1), Dim(anchors) * (classes + 5)), "{} channels are not {} boxes with {} classes",
          x.dim(1).str(), anchors, classes);
  const Term parts = x.reshape({x.dim(0), anchors, classes + 5, x.dim(2) * x.dim(3)});
  const auto chances = [&](int64_t first) {
    const Term scores = parts.slice(2, {first, classes + 5});
    return softmax ? l.term(l.add("SoftmaxV2", {scores}, {{"axes", Ints{2}}})) : scores.then("Sigmoid");
  };
  const Term centre = parts.slice(2, {0, 2}).then("Sigmoid");
  const Term size = parts.slice(2, {2, 4});
  const Term object = parts.slice(2, {4, 5});
  if (!background || !softmax)
    return {centre, size, background ? object : object.then("Sigmoid"), chances(5)};
  const Term all = chances(4);
  return {centre, size, all.slice(2, {0, 1}), all.slice(2, {1, classes + 1})};
}

Values region(Layer& l) {
  support(l.integer("coords", 4) == 4, "a box must have four coordinates");
  const Head head =
      activated(l, l.image(), l.positive("boxes", l.integer("num", 1)), l.positive("classes", 20),
                l.flag("softmax", false), l.flag("background", false));
  return {l.reshape(l.concat({head.centre, head.size, head.object, head.classes}, 2), l.dims())};
}

// The vendor's Yolo has the height before the width, and leaves room after each row.
Values yolo(Layer& l) {
  support(l.integer("coords", 4) == 4 && !l.flag("softmaxtree", false),
          "only plain boxes and classes are supported");
  const bool second = l.param().get<std::string_view>("yolo_version", "V3") == "V2";
  const int64_t anchors = l.positive("boxes", 3);
  const Head head = activated(l, l.image(), anchors, l.positive("classes", 80),
                              second && l.flag("softmax", false), second && l.flag("background", false));
  const Dim images = l.dims()[0];
  const Dim cells = l.count(2, 4);
  const auto rows = [&](Term part, const Dim& length) {
    const Dim count = part.dim(2) * anchors * cells / length;
    const Term y = part.transpose({0, 2, 1, 3}).reshape({images, count, length});
    return l.term(l.pad(y, {0, 0, 0, 0, 0, (length + 31) / 16 * 16 - length}));
  };
  const Term places = l.term(l.concat({head.centre, head.size.slice(2, {-1, -3}, -1)}, 2));
  const Term objects = rows(head.object, cells * anchors);
  return {rows(places, cells), objects.reshape({images, objects.dim(2)}),
          rows(head.classes, cells * anchors)};
}

// Undoes the packing above, for the three bottoms that came from one Yolo.
Head unpacked(Layer& l, size_t first, size_t step, Term features, int64_t anchors) {
  const Dim& images = features.dim(0);
  const Dim cells = features.dim(2) * features.dim(3);
  const auto part = [&](size_t index, const Dim& length) {
    const Term rows = l.in(first + index * step).slice(-1, {0, length});
    return rows.reshape(reshaped(rows->type.dims, {images, -1, anchors, cells}, false))
        .transpose({0, 2, 1, 3});
  };
  const Term places = part(0, cells);
  return {places.slice(2, {0, 2}), places.slice(2, {3, 1}, -1), part(1, cells * anchors),
          part(2, cells * anchors)};
}

// The boxes of several heads, as fractions of the network's input, with each class's score.
class Candidates {
 public:
  explicit Candidates(Layer& l) : l_(l) {}

  // `sizes` are the anchors' widths and heights, as such fractions.
  void add(const Head& head, Term features, Term sizes, Term objects) {
    const Dim& images = features.dim(0);
    const Dim count = head.centre.dim(1) * head.centre.dim(3);
    const Term grid = cells(l_, features).transpose({1, 0, 2});
    const Term centre = (head.centre.transposed() + grid) / extent(l_, features);
    const Term size = head.size.transposed().then("Exp") * sizes;
    boxes_.push_back(box_around(l_, centre, size).reshape({images, 1, count, 4}));
    scores_.push_back(
        (head.classes * objects).transpose({0, 2, 1, 3}).reshape({images, head.classes.dim(2), count}));
  }

  Term boxes() const { return l_.term(l_.concat(boxes_, 2)); }
  Term scores() const { return l_.term(l_.concat(scores_, 2)); }

 private:
  Layer& l_;
  Values boxes_, scores_;
};

// Bottoms: each Yolo's coordinates, then its objects, then its classes, and last img_info: the height and
// width of the network's input, and of the picture. `version` 2 has anchors in cells, and 3 in pixels.
Values vendor_detections(Layer& l, int version, bool flat) {
  require(l.bottoms() % 3 == 1 && l.bottoms() > 1, "it needs three bottoms for each Yolo, and img_info");
  support(l.flag("relative", true), "relative: false is not supported");
  const size_t heads = l.bottoms() / 3;
  const int64_t anchors = l.positive("boxes", version == 2 ? 5 : 3);
  Floats biases;
  for (const auto* name : {"biases", "biases_low", "biases_mid", "biases_high"})
    std::ranges::copy(l.reals(name), std::back_inserter(biases));
  const Term sizes = l.numbers(biases, {static_cast<int64_t>(heads), anchors, 1, 2});
  const Term info = l.in(3 * heads).reshape(reshaped(l.dims(3 * heads), {-1, 1, 1, 4}, false));
  const Term input = info.slice(3, {1, -5}, -1);
  const Term picture = info.slice(3, {3, 1}, -1);

  Candidates candidates(l);
  for (size_t i = 0; i < heads; ++i) {
    Value* const origin = l.bottom(i).origin;
    require(origin != nullptr && origin->type.rank() == 4, "its bottoms must come from Yolo layers");
    const Term features = l.term(origin);
    const Head head = unpacked(l, i, heads, features, anchors);
    const auto index = static_cast<int64_t>(i);
    candidates.add(head, features,
                   sizes.slice(0, {index, index + 1}) / (version == 2 ? extent(l, features) : input),
                   head.object.where(head.object.then("Greater", l.real("obj_threshold", 0.5F)), 0));
  }
  Term boxes = candidates.boxes();
  if (!l.flag("resize_origin_img_to_net", false)) {  // the picture kept its proportions, between bars
    const Term zoom = input / picture;
    const Term stretch = zoom / zoom.reduce("Min", {3});
    boxes = (boxes - 0.5) * box_between(l, stretch, stretch) + 0.5;
  }
  const int64_t length = l.positive("post_nms_topn", 512);
  const Suppression settings{l.real("score_threshold", 0.5F), l.real("iou_threshold", 0.45F),
                             l.positive("pre_nms_topn", 512)};
  const Detections found = merged(l, suppress(l, boxes, candidates.scores(), settings), length);
  const Term scale = picture.reshape({picture.dim(0), 1, 2});
  const Values columns{(low_corner(found.boxes) * scale).then("Maximum", 0),
                       (high_corner(found.boxes) * scale).then("Minimum", scale - 1), found.scores,
                       found.labels};
  const Term rows = table(l, found, columns, length).transposed();
  return {flat ? rows.reshape({rows.dim(0), 6 * length}) : rows, vendor_count(l, found)};
}

Values second_detections(Layer& l) { return vendor_detections(l, 2, true); }
Values third_detections(Layer& l) { return vendor_detections(l, 3, true); }
Values third_detections_v2(Layer& l) { return vendor_detections(l, 3, l.integer("out_box_dim", 3) == 2); }

// MobileNet-YOLO's layers read the heads as they are, let all classes suppress each other, and count them
// from 1.
Values best_classes(Layer& l, const Candidates& candidates) {
  constexpr int64_t most_boxes = 1024;
  // A box's best class removes its others.
  const Term scores = candidates.scores();
  const Term labels = scores.then("ArgMaxV2", l.scalar(1, DType::i64)).cast(DType::f32) + 1;
  const Suppression settings{l.real("confidence_threshold", 0.01F), l.real("nms_threshold", 0.45F),
                             most_boxes};
  return {caffe_table(l, merged(l,
                                suppress(l, candidates.boxes(), scores.reduce("Max", {1}), settings,
                                         labels.reshape({scores.dim(0), 1, scores.dim(2)})),
                                most_boxes))};
}

// The heads share their anchors, which are in cells.
Values second_mobile_detections(Layer& l) {
  support(l.integer("coords", 4) == 4, "a box must have four coordinates");
  const int64_t anchors = l.positive("num_box", 5);
  const Term sizes = l.numbers(l.reals("biases"), {anchors, 1, 2});
  Candidates candidates(l);
  for (size_t i = 0; i < std::max<size_t>(l.bottoms(), 1); ++i) {
    const Head head = activated(l, l.image(i), anchors, l.positive("num_classes", 20), true);
    candidates.add(head, l.image(i), sizes / extent(l, l.image(i)), head.object);
  }
  return best_classes(l, candidates);
}

Values third_mobile_detections(Layer& l) {
  const int64_t anchors = l.positive("num_box", 3);
  const int64_t classes = l.positive("num_classes", 20);
  const Floats biases = l.reals("biases");
  const Floats strides = l.reals("anchors_scale");
  const Ints masks = l.integers("mask");
  require(strides.size() >= l.bottoms() && masks.size() == l.bottoms() * anchors,
          "it needs an anchors_scale for each bottom, and a mask for each of their boxes");
  const Term sizes = l.numbers(biases, {std::ssize(biases) / 2, 1, 2});
  Candidates candidates(l);
  for (size_t i = 0; i < l.bottoms(); ++i) {
    const Head head = activated(l, l.image(i), anchors, classes, false);
    const auto own = masks.begin() + static_cast<int64_t>(i) * anchors;
    const Term chosen = l.term(l.gather(sizes, l.ints({own, own + anchors}), 0));
    candidates.add(head, l.image(i), chosen / (extent(l, l.image(i)) * strides[i]), head.object);
  }
  return best_classes(l, candidates);
}

constexpr Importer importers[] = {
    {"Region", region, "region_param classes coords boxes num softmax background", false},
    {"Reorg", reorg, "reorg_param stride reverse"},
    {"Yolo", yolo, "yolo_param boxes coords classes yolo_version softmax background softmaxtree"},
    {"YoloDetectionOutput", second_mobile_detections,
     "yolo_detection_output_param side num_classes num_box coords confidence_threshold nms_threshold biases "
     "label_map_file",
     false},
    {"YoloV2DetectionOutput", second_detections,
     "yolov2_detection_output_param boxes classes coords relative obj_threshold score_threshold "
     "iou_threshold pre_nms_topn post_nms_topn biases resize_origin_img_to_net"},
    {"YoloV3DetectionOutput", third_detections,
     "yolov3_detection_output_param boxes classes coords relative obj_threshold score_threshold "
     "iou_threshold pre_nms_topn post_nms_topn biases biases_low biases_mid biases_high "
     "resize_origin_img_to_net"},
    {"YoloV3DetectionOutputV2", third_detections_v2,
     "yolov3_detection_output_v2_param boxes classes coords relative obj_threshold score_threshold "
     "iou_threshold pre_nms_topn post_nms_topn biases biases_low biases_mid biases_high "
     "resize_origin_img_to_net out_box_dim"},
    {"Yolov3DetectionOutput", third_mobile_detections,
     "yolov3_detection_output_param num_classes num_box confidence_threshold nms_threshold biases "
     "anchors_scale mask mask_group_num",
     false},
};

}  // namespace

std::span<const Importer> yolo_importers() { return importers; }

}  // namespace omforge::caffe
