"""The layers of SSD, Faster R-CNN and YOLO find the boxes that OpenCV does."""

import re

import cv2
import numpy as np
import pytest

import harness
from caffe_net import CaffeNet
from networks import Network

LIMIT = harness.ORIGIN.limit


def assert_rows(got, want):
    """The rows that are in use come first, and the others are zeros."""
    assert len(want) > 2, "the case finds too little to show anything"
    harness.assert_close([got[: len(want)]], [want], LIMIT)
    assert not got[len(want) :].any()


def ssd(settings, images=1, shared=True, kind="DetectionOutput", tops=1):
    net = CaffeNet()
    maps = [net.input(net.normal(1, 1, 4, 5)), net.input(net.normal(1, 1, 40, 50))]
    priors = net.layer(
        "PriorBox",
        maps,
        "prior_box_param { min_size: 15 aspect_ratio: 2 clip: false variance: [0.1, 0.1, 0.2, 0.2] }",
    )
    if "in_target: true" in settings:  # OpenCV then takes no variances
        priors = net.layers("Slice", [priors], "slice_param { slice_point: 1 }", tops=2)
        net.layers("Silence", priors[1:], tops=0)
        priors = priors[0]
    offsets = net.input(net.normal(images, 60 * 4 * (1 if shared else 4), scale=0.3))
    scores = net.input(net.random.random((images, 60 * 4)))
    net.layers(kind, [offsets, scores, priors], settings, tops=tops)
    return net


def found_by_opencv(net):
    """In Caffe's order, which OpenCV does not always keep: by image, by class, and by falling score."""
    rows = net.opencv()[0].reshape(-1, 7)
    rows = rows[rows[:, 2] > 0]
    return rows[np.lexsort((-rows[:, 2], rows[:, 1], rows[:, 0]))]


def detection(settings):
    return f"detection_output_param {{ num_classes: 4 {settings} }}"


USUAL = detection(
    "share_location: true background_label_id: 0 nms_param { nms_threshold: 0.45 top_k: 20 } "
    "code_type: CENTER_SIZE keep_top_k: 30 confidence_threshold: 0.5"
)


@pytest.mark.parametrize(
    ("changes", "images"),
    [
        ({}, 1),
        ({"keep_top_k: 30": "keep_top_k: 150"}, 3),
        ({"top_k: 20": ""}, 2),
        ({"CENTER_SIZE": "CORNER"}, 1),
        ({"CENTER_SIZE": "CENTER_SIZE variance_encoded_in_target: true clip: true"}, 1),
        ({"share_location: true": "share_location: false", "label_id: 0": "label_id: 2"}, 2),
    ],
)
def test_detection_output(changes, images, tmp_path):
    settings = USUAL
    for old, new in changes.items():
        settings = settings.replace(old, new)
    net = ssd(settings, images, shared="share_location: true" in settings)
    (got,) = net.ours(tmp_path)
    assert got.shape[:2] == (1, 1)
    assert_rows(got[0, 0], found_by_opencv(net))


@pytest.mark.parametrize("by_map", [False, True])
def test_the_vendors_detection_output(by_map, tmp_path):
    (tmp_path / "map.txt").write_text("DetectionOutput : SSDDetectionOutput\r\n")
    own = (
        "ssddetectionoutput_param { num_classes: 4 iou_threshold: 0.45 top_k: 20 code_type: 2 keep_top_k: 30 "
        "confidence_threshold: 0.5 }"
    )
    net = ssd(USUAL, 2, tops=2) if by_map else ssd(own, 2, kind="SSDDetectionOutput", tops=2)
    counts, rows = net.ours(tmp_path, f"--op_name_map={tmp_path / 'map.txt'}")
    assert (counts.shape, counts.dtype, rows.shape) == ((2, 8), np.int32, (2, 128, 8))
    want = found_by_opencv(ssd(USUAL, 2))
    for image in range(2):
        own_rows = want[want[:, 0] == image]
        assert counts[image, 0] == len(own_rows)
        assert_rows(rows[image], np.pad(own_rows, [(0, 0), (0, 1)]))


REGIONS = [[0, 3, 5, 40, 33], [1, 0, 0, 71, 55], [1, 20.4, 9.6, 22, 11], [0, 50, 30, 90, 70]]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.125 }"),
        ("PSROIPooling", "psroi_pooling_param { output_dim: 2 group_size: 3 spatial_scale: 0.125 }"),
    ],
)
def test_pooling_of_regions(kind, settings, tmp_path):
    net = CaffeNet()
    net.layer(kind, [net.input(net.normal(2, 18, 7, 9)), net.input(REGIONS)], settings)
    harness.assert_close(net.ours(tmp_path), net.opencv(), LIMIT)


def test_roi_align(tmp_path):
    """OpenCV has no such layer, so this is ONNX Runtime's."""
    net, other = CaffeNet(), Network(opset=13)
    image, regions = net.normal(2, 3, 7, 9), np.float32(REGIONS)
    net.layer(
        "ROIAlign",
        [net.input(image), net.input(regions)],
        "roi_align_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.125 }",
    )
    y = other.RoiAlign(
        other.input(image),
        regions[:, 1:],
        regions[:, 0].astype(np.int64),
        output_height=2,
        output_width=3,
        spatial_scale=0.125,
    )
    harness.assert_close(net.ours(tmp_path), harness.reference(other.save(tmp_path, y), [image]), LIMIT)


def proposals(kind, settings, tops=1, scale=0.01):
    """OpenCV keeps boxes however small, which comes to the same if the picture was shrunk enough."""
    net = CaffeNet()
    bottoms = [net.random.random((1, 18, 5, 6)), net.normal(1, 36, 5, 6, scale=0.2), [[160, 190, scale]]]
    net.layers(kind, [net.input(bottom) for bottom in bottoms], settings, tops=tops)
    return net


ANCHORS = "feat_stride: 32 base_size: 16 ratio: [0.5, 1, 2] scale: [2, 4, 8]"
SCRIPT = "'feat_stride': 32 \\n'scales': !!python/tuple [2, 4, 8]"


@pytest.mark.parametrize("form", ["Caffe's", "a script", "the vendor's"])
def test_proposal(form, tmp_path):
    plain = proposals(
        "Proposal", f"proposal_param {{ {ANCHORS} nms_thresh: 0.7 pre_nms_topn: 6000 post_nms_topn: 300 }}"
    )
    want = plain.opencv()[0]
    want = want[want.any(axis=1)]
    if form == "the vendor's":
        net = proposals("Proposal", f"proposal_param {{ {ANCHORS} output_actual_rois_num: true }}", tops=2)
        columns, counts = net.ours(tmp_path)
        assert (columns.shape, counts.tolist()) == ((1, 5, 304), [[len(want)] + [0] * 7])
        assert_rows(columns[0].T, want)
    else:
        script = (
            f'python_param {{ module: "rpn.proposal_layer" layer: "ProposalLayer" param_str: "{SCRIPT}" }}'
        )
        assert_rows((plain if form == "Caffe's" else proposals("Python", script)).ours(tmp_path)[0], want)


def test_small_proposals_are_dropped(tmp_path):
    (got,) = proposals("Proposal", f"proposal_param {{ {ANCHORS} min_size: 20 }}", scale=2).ours(tmp_path)
    sides = (got[:, 3:] - got[:, 1:3] + 1)[got.any(axis=1)]
    assert 40 <= sides.min() < 41


def test_final_boxes_of_faster_rcnn(tmp_path):
    net, other = CaffeNet(), CaffeNet()
    corner = net.random.uniform(40, 90, (16, 2))
    boxes = np.hstack([corner, corner + net.random.uniform(20, 60, (16, 2))])
    offsets, scores = net.normal(16, 12, scale=0.1), net.random.random((16, 3))
    columns = np.vstack([np.zeros(16), boxes.T])[None]
    bottoms = [net.input(array) for array in (columns, offsets, scores, [[300, 300, 1]], [[12] + [0] * 7])]
    settings = "fsrdetectionoutput_param { num_classes: 3 score_threshold: 0.2 iou_threshold: 0.5 }"
    net.layers("FSRDetectionOutput", bottoms, settings, tops=2)
    counts, rows = net.ours(tmp_path)
    assert (counts.shape, rows.shape) == ((1, 3, 8), (1, 3, 16, 8))

    priors = np.stack([boxes[:12].ravel(), np.ones(48)])[None]
    other.layer(
        "DetectionOutput",
        [other.input(array) for array in (offsets[:12].reshape(1, -1), scores[:12].reshape(1, -1), priors)],
        "detection_output_param { num_classes: 3 share_location: false background_label_id: 0 keep_top_k: 99 "
        "nms_param { nms_threshold: 0.5 } code_type: CENTER_SIZE confidence_threshold: 0.2 "
        "normalized_bbox: false }",
    )
    want = found_by_opencv(other)
    for label in (1, 2):
        own = want[want[:, 1] == label]
        assert counts[0, label, 0] == len(own)
        assert_rows(rows[0, label], np.pad(own[:, [3, 4, 5, 6, 2, 1, 0]], [(0, 0), (0, 1)]))


SIZES = [[20, 30], [45, 25], [50, 60]]


def darknet(head, section, stride):
    """OpenCV's rows for a head: centre and size, as fractions; the chance of an object; each class's score.

    They are by anchor, row and column. The network's input is `stride` times as large as the head.
    """
    _, channels, height, width = head.shape
    anchors = np.float32(SIZES).ravel() / (stride if section == "region" else 1)
    config = (
        f"[net]\nwidth={width * stride}\nheight={height * stride}\nchannels={channels}\n"
        f"[maxpool]\nsize={stride}\nstride={stride}\npadding=0\n"
        f"[{section}]\nmask=0,1,2\nanchors={','.join(map(str, anchors))}\nclasses=2\nnum=3\ncoords=4\n"
        "softmax=1\nthresh=0\nnms_threshold=0\n"
    )
    net = cv2.dnn.readNetFromDarknet(np.frombuffer(config.encode(), np.uint8), np.zeros(20, np.uint8))
    net.setInput(head.repeat(stride, 2).repeat(stride, 3))
    return net.forward().reshape(height * width, 3, 7).transpose(1, 0, 2).reshape(-1, 7)


def kept_by_opencv(rows, scores, least):
    """Rows of left, top, right, bottom and score, and their places, by falling score."""
    corners = rows[:, :2] - rows[:, 2:4] / 2
    kept = cv2.dnn.NMSBoxes(np.hstack([corners, rows[:, 2:4]]).tolist(), scores.tolist(), least, 0.3)
    return np.column_stack([corners, corners + rows[:, 2:4], scores])[kept], kept


def test_region(tmp_path):
    net = CaffeNet()
    head = net.normal(1, 21, 4, 4)
    net.layer("Region", net.input(head), "region_param { classes: 2 num: 3 softmax: true }")
    got = net.ours(tmp_path)[0].reshape(3, 7, 16).transpose(0, 2, 1).reshape(-1, 7)
    want = darknet(head, "region", 8)
    np.testing.assert_allclose(got[:, :2], want[:, :2] * 4 % 1, atol=1e-5)
    np.testing.assert_allclose(got[:, 4], want[:, 4], atol=1e-5)
    shown = want[:, 5:] > 0  # OpenCV clears those that it suppresses
    assert shown.sum() > 20
    np.testing.assert_allclose((got[:, 4:5] * got[:, 5:])[shown], want[:, 5:][shown], atol=1e-5)


@pytest.mark.parametrize("letterbox", [False, True])
@pytest.mark.parametrize(
    "kind", ["YoloV2DetectionOutput", "YoloV3DetectionOutput", "YoloV3DetectionOutputV2"]
)
def test_the_vendors_yolo(kind, letterbox, tmp_path):
    net, second = CaffeNet(), "YoloV2" in kind
    strides = [32] if second else [32, 16]
    heads = [net.normal(1, 21, 128 // stride, 128 // stride) for stride in strides]
    settings = f'yolo_param {{ boxes: 3 classes: 2 yolo_version: "{kind[4:6]}" softmax: true }}'
    tops = [net.layers("Yolo", [net.input(head)], settings, tops=3) for head in heads]
    bottoms = [own[i] for i in range(3) for own in tops] + [net.input([[128, 128, 300, 400]])]
    message = f"{kind[:6].lower()}_detection_output{'_v2' if kind.endswith('V2') else ''}_param"
    biases = (np.ravel(SIZES * len(heads)) / (32 if second else 1)).tolist()
    limits = "obj_threshold: 0.6 score_threshold: 0.4 iou_threshold: 0.3 post_nms_topn: 64"
    resize = f"resize_origin_img_to_net: {str(not letterbox).lower()}"
    net.layers(
        kind, bottoms, f"{message} {{ boxes: 3 classes: 2 biases: {biases} {limits} {resize} }}", tops=2
    )
    boxes, counts = net.ours(tmp_path)
    assert boxes.shape == ((1, 6, 64) if kind.endswith("V2") else (1, 6 * 64))

    rows = np.vstack(
        [darknet(h, "region" if second else "yolo", s) for h, s in zip(heads, strides, strict=True)]
    )
    rows = rows[rows[:, 4] > 0.6]
    want = np.vstack(
        [np.insert(kept_by_opencv(rows, rows[:, 5 + c], 0.4)[0], 5, c, axis=1) for c in range(2)]
    )
    want[:, :4] = want[:, :4] * 400 - [0, 50, 0, 50] if letterbox else want[:, :4] * [400, 300, 400, 300]
    want[:, :2], want[:, 2:4] = np.maximum(want[:, :2], 0), np.minimum(want[:, 2:4], [399, 299])
    assert counts[0, 0] == len(want)
    assert_rows(boxes.reshape(6, 64).T, want)


def test_mobilenet_yolo(tmp_path):
    net = CaffeNet()
    heads = {32: net.normal(1, 21, 4, 4), 16: net.normal(1, 21, 8, 8)}
    settings = (
        f"num_classes: 2 confidence_threshold: 0.4 nms_threshold: 0.3 biases: {np.ravel(SIZES).tolist()} "
        "mask: [0, 1, 2, 0, 1, 2] anchors_scale: [32, 16] mask_group_num: 2"
    )
    net.layer(
        "Yolov3DetectionOutput",
        [net.input(h) for h in heads.values()],
        f"yolov3_detection_output_param {{ {settings} }}",
    )
    rows = np.vstack([darknet(head, "yolo", stride) for stride, head in heads.items()])
    want, kept = kept_by_opencv(rows, rows[:, 5:].max(1), 0.4)
    labels = rows[kept, 5:].argmax(1) + 1
    assert_rows(net.ours(tmp_path)[0][0, 0], np.column_stack([0 * labels, labels, want[:, [4, 0, 1, 2, 3]]]))


def test_mobilenet_yolo_with_anchors_in_cells(tmp_path):
    net = CaffeNet()
    head = net.normal(1, 21, 4, 4)
    biases = (np.ravel(SIZES) / 32).tolist()
    settings = f"num_classes: 2 num_box: 3 confidence_threshold: 0.4 nms_threshold: 0.3 biases: {biases}"
    net.layer("YoloDetectionOutput", net.input(head), f"yolo_detection_output_param {{ {settings} }}")
    rows = darknet(head, "region", 32)
    want, kept = kept_by_opencv(rows, rows[:, 5:].max(1), 0.4)
    labels = rows[kept, 5:].argmax(1) + 1
    assert_rows(net.ours(tmp_path)[0][0, 0], np.column_stack([0 * labels, labels, want[:, [4, 0, 1, 2, 3]]]))


def test_a_published_detector_to_its_end(data, tmp_path):
    """The case's picture holds no code, so the threshold is lowered until something is found."""
    case = data / "models" / "caffe-wechat-detect"
    text = re.sub(
        r"confidence_threshold: \S+", "confidence_threshold: 0.0002", (case / "model.prototxt").read_text()
    )
    (tmp_path / "net.prototxt").write_text(text)
    args = [arg for arg in harness.case_args(case) if not arg.startswith("--out_nodes")]
    om = harness.convert(
        [*args, f"--model={tmp_path / 'net.prototxt'}", *harness.ORIGIN.flags], tmp_path / "net", case
    )
    (image,) = harness.load_arrays(case, "input")
    net = cv2.dnn.readNetFromCaffe(str(tmp_path / "net.prototxt"), str(case / "model.caffemodel"))
    net.setInput(image)
    want = net.forward()[0, 0]
    assert_rows(harness.run(om, [image])[0][0, 0], want[want[:, 2] > 0])
