#include "driver/page/survey.h"

#include <unordered_map>
#include <unordered_set>

#include "driver/flags/flags.h"
#include "om/constants.h"
#include "om/queries.h"
#include "support/number.h"
#include "support/text.h"

namespace omforge {
namespace {

using Layer = Survey::Layer;
using om::origin_dims;

Survey::Tensor tensor_of(const pb::TensorDescriptor& tensor) {
  const auto dtype = find_dtype(&DTypeInfo::wire, tensor.dtype());
  constexpr int64_t most_bytes = int64_t{1} << 48;  // so that sums of a damaged file's sizes do not overflow
  return {.dtype = std::string(dtype ? name_of(*dtype) : "other"),
          .dims = origin_dims(tensor),
          .layout = tensor.layout(),
          .bytes = std::min(om::byte_count(tensor).value_or(0), most_bytes)};
}

// A size that is not fixed counts as 1.
double size_at(const Ints& dims, int64_t axis) {
  if (axis < 0) axis += std::ssize(dims);
  return axis < 0 || axis >= std::ssize(dims) ? 1 : static_cast<double>(std::max<int64_t>(dims[axis], 1));
}

double elements(const Ints& dims) {
  double count = 1;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) count *= size_at(dims, axis);
  return count;
}

double pixels(const pb::TensorDescriptor& image) {
  const Ints dims = origin_dims(image);
  return elements(dims) / size_at(dims, om::attr(image.attr(), "origin_format").s().ends_with('C') ? -1 : 1);
}

// The multiplications of a convolution, product or recurrence; nothing for any other operator.
std::optional<double> products_of(std::string_view type, const pb::OpDef& op) {
  if (op.input_desc_size() < 2 || op.output_desc_size() == 0) return std::nullopt;
  const Ints left = origin_dims(op.input_desc(0));
  const Ints right = origin_dims(op.input_desc(1));
  const Ints result = origin_dims(op.output_desc(0));
  const auto mentions = [&](std::string_view word) { return type.find(word) != std::string_view::npos; };
  if (mentions("Deconv") || (mentions("Conv") && (mentions("Transpose") || mentions("Backprop"))))
    return pixels(op.input_desc(type == "Conv2DBackpropInputD" ? 1 : 0)) *
           elements(type == "Conv2DBackpropInputD" ? left : right);
  if (mentions("Conv")) return pixels(op.output_desc(0)) * elements(right);
  if (type == "FullyConnection") return size_at(left, 0) * elements(right);
  if (mentions("MatMul") || type == "GEMM") {
    const double rows = size_at(left, -2) == size_at(result, -2) || size_at(left, -1) != size_at(result, -2)
                            ? size_at(left, -2)
                            : size_at(left, -1);
    return elements(result) * size_at(left, -2) * size_at(left, -1) / rows;
  }
  if (mentions("Attention")) {  // each query meets each key and each value
    const size_t keys = om::attr(op.attr(), "input_layout").s().find('S');
    return 2 * elements(left) * size_at(right, static_cast<int64_t>(keys));
  }
  if (mentions("RNN") || mentions("GRU") || mentions("LSTM"))
    return elements(left) / size_at(left, -1) * elements(right);
  return std::nullopt;
}

void estimate_operations(const pb::OpDef& op, Layer& layer) {
  if (const auto products = products_of(layer.op, op)) {
    layer.operations = 2 * *products;
    layer.on_matrix_unit = true;
    return;
  }
  constexpr std::string_view only_moves =
      "Data|AippData|NetOutput|Reshape|Identity|Flatten|Squeeze|Unsqueeze|ExpandDims|ReFormat|TransData|"
      "TransposeD|Transpose|ConcatD|ConcatV2D|SplitVD|SplitD|StridedSliceD|SliceD|GatherV2|PadV3|ExpandD|"
      "TileD|If|Case|While";
  if (is_among(layer.op, only_moves)) return;
  for (const auto* side : {&op.input_desc(), &op.output_desc()}) {
    for (const pb::TensorDescriptor& tensor : *side)
      layer.operations = std::max(layer.operations, elements(origin_dims(tensor)));
  }
  layer.operations *= static_cast<double>(std::max<size_t>(layer.members.size(), 1));
}

std::vector<Survey::Member> members_of(const pb::OpDef& op) {
  const auto& names = om::attr(op.attr(), "_datadump_original_op_names").list().s();
  const auto& types = om::attr(op.attr(), "_datadump_original_op_types").list().s();
  std::vector<Survey::Member> members;
  members.reserve(names.size());
  for (int i = 0; i < names.size(); ++i)
    members.push_back({names[i], types.size() == names.size() ? types[i] : ""});
  if (members.size() == 1 && members[0].name == op.name()) members.clear();
  return members;
}

class Surveyor {
 public:
  explicit Surveyor(const om::ModelFile& file) {
    const om::Attrs& attrs = file.def().attr();
    const auto size = [&](std::string_view key) { return std::max<int64_t>(om::attr(attrs, key).i(), 0); };
    arena_size_ = size("memory_size") - size("zero_copy_memory_size");
    for (const om::Constant& constant : om::constants_of(file)) {
      Survey::Tensor weight = tensor_of(*constant.value);
      weight.name = constant.op->name();
      weight.offset = constant.value->data_offset();
      if (constant.reader != nullptr) weights_[constant.reader].push_back(std::move(weight));
      constants_.emplace(constant.op);
    }
  }

  Survey::Part part_of(const pb::GraphDef& graph, size_t model) {
    Survey::Part part{graph.name(), model, arena_size_};
    std::unordered_map<std::string_view, size_t> places;
    for (const pb::OpDef& op : graph.op()) {
      if (constants_.contains(&op) || op.type() == om::program_op_type) continue;
      Layer layer = layer_of(op);
      for (const std::string_view source : op.input()) {
        const size_t colon = source.rfind(':');
        const auto producer = places.find(source.substr(0, colon));
        const auto output = number_in<size_t>(source.substr(colon + 1));
        if (producer != places.end() && output && *output < part.layers[producer->second].outputs.size())
          layer.inputs.push_back({producer->second, *output});
      }
      places[op.name()] = part.layers.size();
      part.layers.push_back(std::move(layer));
    }
    return part;
  }

 private:
  Layer layer_of(const pb::OpDef& op) {
    Layer layer{.name = op.name(),
                .op = op.type(),
                .members = members_of(op),
                .weights = std::move(weights_[&op]),
                .subgraphs = {op.subgraph_name().begin(), op.subgraph_name().end()}};
    for (int i = 0; i < op.output_desc_size() && op.type() != "NetOutput"; ++i) {
      Survey::Tensor& output = layer.outputs.emplace_back(tensor_of(op.output_desc(i)));
      if (i < op.output_i_size() && op.output_i(i) >= 0 && op.output_i(i) < arena_size_)
        output.offset = op.output_i(i);
    }
    estimate_operations(op, layer);
    return layer;
  }

  int64_t arena_size_;
  std::unordered_map<const pb::OpDef*, std::vector<Survey::Tensor>> weights_;  // by their readers
  std::unordered_set<const pb::OpDef*> constants_;
};

}  // namespace

std::string Survey::Tensor::str() const { return fmt::format("{}[{}] {}", dtype, join(dims, ","), layout); }

Survey survey(const om::ModelFile& file) {
  Survey result;
  const auto add = [&](const om::ModelFile& model, size_t index) {
    Surveyor surveyor(model);
    for (const pb::GraphDef& graph : model.def().graph())
      result.parts.push_back(surveyor.part_of(graph, index));
  };
  add(file, 0);
  for (size_t index = 1; index < file.container().models().size(); ++index) add(file.part(index), index);
  return result;
}

}  // namespace omforge
