#include "import/onnx/vendor_parser.h"

#include <cmath>
#include <unordered_map>

#include "import/onnx/attributes.h"
#include "ops/op.h"
#include "support/mapped_file.h"
#include "support/text.h"

namespace omforge {
namespace onnx {
namespace {

// The parser looks an operator up by its exact opset.
constexpr int64_t first_opset = 8;
constexpr int64_t last_opset = 18;

// clang-format off
constexpr Bytes without_parser[] = {
    "BlackmanWindow", "CenterCropPad", "ConvInteger", "DFT", "DequantizeLinear", "DynamicQuantizeLinear",
    "GroupNormalization", "HammingWindow", "HannWindow", "Loop", "MatMulInteger", "MelWeightMatrix",
    "NegativeLogLikelihoodLoss", "Optional", "OptionalGetElement", "OptionalHasElement", "QLinearConv",
    "QLinearMatMul", "QuantizeLinear", "RNN", "STFT", "Scan", "SequenceMap", "StringNormalizer",
};
// clang-format on

// A source node's first input and result. Both are empty if it was folded, or the model not imported.
struct Shapes {
  Ints in;
  Ints out;
};

struct Site : Shapes, Attributes {
  int64_t opset;

  bool has_input(size_t slot) const { return slot < proto_.inputs.size() && !proto_.inputs[slot].empty(); }

  size_t rank() const { return in.size() == out.size() ? in.size() : 0; }
  size_t axis(int64_t usual) const {
    const int64_t given = integer("axis", usual);
    return given < 0 ? given + in.size() : given;
  }
  bool is_cubic() const { return text("mode", "") == "cubic"; }
};

double round_as(Bytes mode, double place) {
  if (mode == "floor") return std::floor(place);
  if (mode == "ceil") return std::ceil(place);
  return mode == "round_prefer_ceil" ? std::floor(place + 0.5) : std::ceil(place - 0.5);
}

// The vendor's kernel has one rounding for each transform. Another often picks the same pixels.
bool picks_other_pixels(const Site& n) {
  if (n.opset < 11 || n.text("mode", "nearest") != "nearest") return false;
  const std::string transform = n.text("coordinate_transformation_mode", "half_pixel");
  const std::string wanted = n.text("nearest_mode", "round_prefer_floor");
  const Bytes used = transform == "asymmetric" ? "floor" : "round_prefer_ceil";
  for (size_t axis = 0; axis < n.rank(); ++axis) {
    const auto in = static_cast<double>(n.in[axis]);
    const auto out = static_cast<double>(n.out[axis]);
    for (int64_t index = 0; in > 1 && in != out && index < n.out[axis]; ++index) {
      const auto i = static_cast<double>(index);
      const double place = transform == "asymmetric"      ? i * in / out
                           : transform == "align_corners" ? i * (in - 1) / std::max(out - 1, 1.0)
                                                          : (i + 0.5) * in / out - 0.5;
      const auto pixel = [&](Bytes mode) { return std::clamp(round_as(mode, place), 0.0, in - 1); };
      if (pixel(wanted) != pixel(used)) return true;
    }
  }
  return false;
}

bool filters_as_it_shrinks(const Site& n) {
  const bool only_grows = n.rank() > 0 && std::ranges::equal(n.in, n.out, std::less_equal{});
  return n.flag("antialias") && n.text("mode", "nearest") != "nearest" && !only_grows;
}

bool picks_axes(const Site& n) {
  const Ints axes = n.integers("axes");
  return !axes.empty() && (axes.size() != n.rank() || !std::ranges::is_sorted(axes));
}

bool dilates_an_image(const Site& n) {
  const Ints dilations = n.integers("dilations");
  return dilations.size() == 2 && dilations != Ints{1, 1};
}

// The two sides get the same padding unless its total is odd.
bool pads_more_in_front(const Site& n) {
  const Ints window = n.integers("kernel_shape");
  if (n.text("auto_pad", "") != "SAME_LOWER" || n.rank() != window.size() + 2) return false;
  const auto entry = [&](Bytes name, size_t i) {
    return i < n.integers(name).size() ? n.integers(name)[i] : 1;
  };
  for (size_t i = 0; i < window.size(); ++i) {
    const int64_t reach = (n.out[i + 2] - 1) * entry("strides", i) + (window[i] - 1) * entry("dilations", i);
    if ((reach + 1 - n.in[i + 2]) % 2 == 1) return true;
  }
  return false;
}

// Before opset 13 these work over all dims from the axis on. The parser takes one, by default the last.
bool spans_several_axes(const Site& n) {
  if (n.opset >= 13 || n.axis(1) >= n.in.size()) return false;
  return element_count(Ints(n.in.begin() + n.axis(1), n.in.end())) != n.in[n.axis(-1)];
}

bool has_other_activations(const Site& n) {
  if (!n.has("activations")) return false;
  const size_t per_direction = n.proto().op_type == "LSTM" ? 3 : 2;
  size_t place = 0;
  return std::ranges::any_of(n.attribute("activations")->strings, [&](Bytes name) {
    return !equal_ignoring_case(name, place++ % per_direction == 0 ? "Sigmoid" : "Tanh");
  });
}

bool splits_unevenly(const Site& n) {
  const int64_t parts = n.integer("num_outputs", 0);
  return parts > 0 && n.axis(0) < n.in.size() && n.in[n.axis(0)] % parts != 0;
}

struct Quirk {
  Bytes op_type;
  Bytes what;
  bool (*applies)(const Site&);
};

// clang-format off
constexpr Quirk ignored[] = {
    {"AveragePool", "SAME_LOWER", pads_more_in_front},
    {"GRU", "activations", has_other_activations},
    {"GRU", "clip", [](const Site& n) { return n.has("clip"); }},
    {"GRU", "layout", [](const Site& n) { return n.flag("layout"); }},
    {"GRU", "linear_before_reset", [](const Site& n) { return !n.flag("linear_before_reset"); }},
    {"Gemm", "alpha", [](const Site& n) { return !n.has_input(2) && n.real("alpha", 1) != 1; }},
    {"Hardmax", "the older meaning of axis", spans_several_axes},
    {"LSTM", "activations", has_other_activations},
    {"LSTM", "clip", [](const Site& n) { return n.has("clip"); }},
    {"LSTM", "layout", [](const Site& n) { return n.flag("layout"); }},
    {"LogSoftmax", "the older meaning of axis", spans_several_axes},
    {"MaxPool", "SAME_LOWER", pads_more_in_front},
    {"MaxPool", "dilations", dilates_an_image},
    {"Mod", "fmod", [](const Site& n) { return !n.flag("fmod") && !n.out.empty(); }},
    {"Resize", "antialias", filters_as_it_shrinks},
    {"Resize", "axes", picks_axes},
    {"Resize", "cubic_coeff_a", [](const Site& n) { return n.is_cubic() && n.real("cubic_coeff_a", -0.75F) != -0.75F; }},
    {"Resize", "exclude_outside", [](const Site& n) { return n.is_cubic() && n.flag("exclude_outside"); }},
    {"Resize", "keep_aspect_ratio_policy",
     [](const Site& n) { return n.has_input(3) && n.text("keep_aspect_ratio_policy", "stretch") != "stretch"; }},
    {"Resize", "nearest_mode", picks_other_pixels},
    {"RoiAlign", "mode", [](const Site& n) { return n.text("mode", "avg") != "avg"; }},
};

constexpr Quirk refused[] = {
    {"ArgMax", "with select_last_index", [](const Site& n) { return n.flag("select_last_index"); }},
    {"Clip", "without bounds", [](const Site& n) { return n.opset >= 11 && !n.has_input(1) && !n.has_input(2); }},
    {"ConvTranspose", "without kernel_shape", [](const Site& n) { return !n.has("kernel_shape"); }},
    {"MaxPool", "with indices", [](const Site& n) { return n.proto().outputs.size() > 1; }},
    {"NonMaxSuppression", "with three or four inputs",
     [](const Site& n) { return n.proto().inputs.size() == 3 || n.proto().inputs.size() == 4; }},
    {"ReduceL1", "at opset 18", [](const Site& n) { return n.opset == 18; }},
    {"ReduceL2", "at opset 18", [](const Site& n) { return n.opset == 18; }},
    {"Split", "into uneven parts", splits_unevenly},
    {"Transpose", "without perm", [](const Site& n) { return !n.has("perm"); }},
};
// clang-format on

// The nodes that were made from one source node share its name, and the last gives its result.
std::unordered_map<Bytes, Shapes> shapes_by_name(const Graph& graph) {
  std::unordered_map<Bytes, Shapes> shapes;
  for (const Node& node : graph) {
    if (node.input(0) == nullptr || node.outputs.empty()) continue;
    if (!is_fixed(node)) continue;
    Shapes& entry = shapes.try_emplace(node.name, Shapes{node.input_type(0).sizes()}).first->second;
    entry.out = node.output()->type.sizes();
  }
  return shapes;
}

class Search {
 public:
  Search(const ModelProto& model, const Graph* imported) : model_(model) {
    if (imported != nullptr) shapes_ = shapes_by_name(*imported);
  }

  std::vector<Departure> run() && {
    if (model_.opset > 0 && (model_.opset < first_opset || model_.opset > last_opset)) {
      found_.push_back({fmt::format("does not read opset {}", model_.opset)});
    }
    if (model_.graph) visit(*model_.graph, "");
    return std::move(found_);
  }

 private:
  void visit(const GraphProto& graph, Bytes prefix) {
    const std::vector<std::string> names = node_names(graph, prefix);
    for (size_t i = 0; i < names.size(); ++i) visit(graph.nodes[i], names[i]);
  }

  void visit(const NodeProto& node, const std::string& name) {
    const auto add = [&](std::string_view what, bool changes_result) {
      found_.push_back({fmt::format("{} (node \"{}\")", what, name), changes_result});
    };
    const Bytes op = node.op_type;
    if (model_.functions.contains({node.domain, op, node.overload})) add("does not expand functions", false);
    if (!is_default_domain(node.domain)) return;
    if (std::ranges::count(without_parser, op) > 0) add(fmt::format("has no {}", op), false);

    const auto shapes = shapes_.find(name);
    const Site site{shapes != shapes_.end() ? shapes->second : Shapes{}, Attributes(node), model_.opset};
    for (const auto& [op_type, what, applies] : refused) {
      if (op_type == op && applies(site)) add(fmt::format("fails on {} {}", op, what), false);
    }
    for (const auto& [op_type, what, applies] : ignored) {
      if (op_type == op && applies(site)) add(fmt::format("ignores {} of {}", what, op), true);
    }
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.g) visit(*attribute.g, name + "/");
    }
  }

  const ModelProto& model_;
  std::unordered_map<Bytes, Shapes> shapes_;
  std::vector<Departure> found_;
};

}  // namespace
}  // namespace onnx

std::vector<Departure> vendor_departures(const std::filesystem::path& model, const Graph* imported) {
  const auto file = MappedFile::open(model);
  return onnx::Search(onnx::parse_model(file->bytes()), imported).run();
}

}  // namespace omforge
