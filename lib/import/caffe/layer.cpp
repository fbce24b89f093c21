#include "import/caffe/layer.h"

#include <cmath>
#include <unordered_map>

#include "support/number.h"
#include "support/text.h"

namespace omforge {
namespace caffe {
namespace {

using Text = std::string_view;

constexpr int64_t largest_setting = INT32_MAX;
constexpr int64_t most_filled = 1 << 24;

const std::unordered_map<Text, const Importer*>& table() {
  static const auto rows = [] {
    std::unordered_map<Text, const Importer*> result;
    for (const auto family :
         {math_importers, norm_importers, product_importers, rcnn_importers, recurrent_importers,
          shape_importers, ssd_importers, window_importers, yolo_importers}) {
      for (const Importer& importer : family()) result.emplace(importer.type, &importer);
    }
    return result;
  }();
  return rows;
}

// These steer training, or which library computes the layer.
bool is_idle(Text setting) {
  return setting == "engine" || setting == "debug_info" || setting.ends_with("filler") ||
         setting.starts_with("cudnn");
}

// A tent over each square of the filter, with which a Deconvolution interpolates.
Floats bilinear_values(const Ints& sizes) {
  const int64_t side = sizes.back();
  const int64_t half = ceil_div(side, 2);
  const double centre = static_cast<double>(side - 1) / 2;
  const auto tent = [&](int64_t place) {
    return 1 - std::abs(static_cast<double>(place % side) - centre) / static_cast<double>(half);
  };
  Floats values(element_count(sizes));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(tent(i) * tent(i / side));
  return values;
}

}  // namespace

const Importer* find_importer(Text type) {
  const auto found = table().find(type);
  return found == table().end() ? nullptr : found->second;
}

Layer::Layer(Imported& model, std::string name, Parts parts)
    : Builder(model.graph, std::move(name)),
      model_(model),
      parts_(std::move(parts)),
      param_(&parts_.message[parts_.importer.settings.substr(0, parts_.importer.settings.find(' '))]) {
  refuse_unknown_settings();
}

void Layer::refuse_unknown_settings() const {
  if (param_->fields.empty()) return;
  const std::vector<Text> known = omforge::split(parts_.importer.settings, ' ');
  for (const TextField& setting : param_->fields) {
    if (std::ranges::count(known, setting.name) > 0 || is_idle(setting.name)) continue;
    const Text near = nearest(setting.name, known);
    throw Error(Code::unsupported_operator,
                fmt::format("the setting {}, in line {}, is not known, and may change the result",
                            setting.name, setting.line),
                near.empty() ? "remove it if it does not" : fmt::format("did you mean {}?", near));
  }
}

const Bottom& Layer::bottom(size_t slot) const {
  require(slot < bottoms(), "it has {} bottom(s), and needs more", bottoms());
  return parts_.bottoms[slot];
}

Values Layer::inputs() {
  Values values{in(0)};
  for (size_t slot = 1; slot < bottoms(); ++slot) values.push_back(in(slot));
  return values;
}

Term Layer::image(size_t slot) {
  require(rank(slot) == 4, "it needs a bottom with four axes, not {}", to_string(dims(slot)));
  return in(slot);
}

Term Layer::numbers(Floats values, const Ints& sizes) {
  require(std::ssize(values) == element_count(sizes), "a setting has {} values, where {} are needed",
          values.size(), element_count(sizes));
  return term(constant(Weight::of(std::move(values), sizes)));
}

Term Layer::positions(const Dim& count, int64_t trailing) {
  return term(iota(count)).cast(DType::f32).reshape(aligned({count}, 0, trailing + 1));
}

int64_t Layer::positive(Text name, int64_t otherwise) const {
  const int64_t value = integer(name, otherwise);
  if (value > 0 && value <= largest_setting) return value;
  throw Error(Code::invalid_model, fmt::format("it needs a {} from 1 to {}", name, largest_setting),
              "correct the layer in the .prototxt");
}

Floats Layer::reals(Text name, Floats otherwise) const {
  return has(name) ? param_->list<float>(name) : std::move(otherwise);
}

Text Layer::word(Text name, std::initializer_list<Text> words, Text otherwise) const {
  const Text given = param_->get(name, otherwise);
  const size_t place = number_in<size_t>(given).value_or(std::ranges::find(words, given) - words.begin());
  support(place < words.size() && !words.begin()[place].empty(), "there is no {} {}", name, given);
  return words.begin()[place];
}

Term Layer::blob(size_t index, const Sizes& sizes, Text filler, std::optional<float> usual) {
  const std::string fix = "check that --weight belongs to this .prototxt, and --input_shape to both";
  const Ints wanted = values_of(sizes);
  if (index < blobs().size()) {
    const Weight& weight = blobs()[index];
    const bool flat = weight.dims().size() == 1 && weight.size() == element_count(wanted);
    if (flat || without_ones(weight.dims()) == without_ones(wanted))
      return term(constant(weight.reshaped(wanted)));
    throw Error(Code::invalid_model,
                fmt::format("its blob {} has the shape {}, but the layer needs {}", index,
                            to_string(weight.dims()), to_string(wanted)),
                fix);
  }
  const TextField& rule = param()[filler];
  const Text kind = rule.get<Text>("type", "constant");
  const bool tent = kind == "bilinear" && wanted.size() == 4 && wanted[2] == wanted[3];
  const bool determined = tent || (kind == "constant" && (has(filler) || usual));
  if (!blobs().empty() || !determined || element_count(wanted) > most_filled) {
    throw Error(Code::invalid_model,
                blobs().empty() ? "the weight file has no weights for it"
                                : fmt::format("the weight file has only {} blob(s) for it", blobs().size()),
                fix);
  }
  if (index == 0) warn("the weight file lacks it, so its fillers give its weights");
  departs("refuses a layer that the weight file lacks", false);
  const float value = has(filler) ? rule.get("value", 0.0F) : *usual;
  return numbers(tent ? bilinear_values(wanted) : Floats(element_count(wanted), value), wanted);
}

Value* Layer::bias(size_t index, const Sizes& sizes, bool by_default) {
  if (flag("bias_term", by_default)) return blob(index, sizes, "bias_filler", 0);
  if (index >= blobs().size()) return nullptr;
  throw Error(Code::invalid_model, "it has no bias_term, but the weight file has a bias for it",
              "give the layer bias_term: true, or check that --weight belongs to this .prototxt");
}

Term Layer::as_pixel() {
  const Node& producer = *bottom(0).value->producer;
  const bool flattened =
      producer.is("Reshape") && rank() == 2 && producer.input_type(0).dims == aligned(dims(), 0, 4);
  return flattened ? term(producer.input(0)).cast(DType::f32) : in();
}

void Layer::warn(Text what) { model_.warnings.push_back(fmt::format("layer \"{}\": {}", name_, what)); }

void Layer::departs(Text what, bool changes_result) {
  model_.departures.push_back({fmt::format("{} (layer \"{}\")", what, name_), changes_result});
}

std::vector<Ints> listed_shapes(const TextField& message, Text field) {
  std::vector<Ints> shapes;
  for (const TextField& shape : message.fields) {
    if (shape.name == field) shapes.push_back(shape.list<int64_t>("dim"));
  }
  for (const Text axis : {"num", "channels", "height", "width"}) {
    const Ints sizes = message.list<int64_t>(axis);
    if (sizes.size() > shapes.size()) shapes.resize(sizes.size(), shapes.empty() ? Ints{} : shapes.back());
    for (size_t i = 0; i < shapes.size() && !sizes.empty(); ++i)
      shapes[i].push_back(sizes[std::min(i, sizes.size() - 1)]);
  }
  return shapes;
}

Dims aligned(Dims dims, int64_t axis, int64_t rank) {
  require(axis + std::ssize(dims) <= rank, "{} does not fit {} axes from axis {} on", to_string(dims), rank,
          axis);
  dims.resize(rank - axis, 1);
  return dims;
}

}  // namespace caffe

std::vector<std::string_view> caffe_layers() {
  std::vector<std::string_view> types;
  for (const auto& [type, importer] : caffe::table()) types.push_back(type);
  std::ranges::sort(types);
  return types;
}

}  // namespace omforge
