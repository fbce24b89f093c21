#include "import/caffe/net.h"

#include <ranges>
#include <set>

#include "import/caffe/layer.h"
#include "support/config_file.h"
#include "support/number.h"
#include "support/text.h"

namespace omforge::caffe {
namespace {

using Text = std::string_view;

bool matches(const TextField& rule, const TextField& state) {
  const auto level = state.get<int64_t>("level", 0);
  const std::vector<Text> stages = state.list<Text>("stage");
  const auto is_on = [&](Text stage) { return std::ranges::count(stages, stage) > 0; };
  const Text phase = rule.get<Text>("phase", "TEST");
  return (phase == "TEST" || phase == "1") && level >= rule.get("min_level", level) &&
         level <= rule.get("max_level", level) && std::ranges::all_of(rule.list<Text>("stage"), is_on) &&
         std::ranges::none_of(rule.list<Text>("not_stage"), is_on);
}

bool takes_part(const TextField& layer, const TextField& state) {
  const auto any_match = [&](Text kind) {
    return std::ranges::any_of(
        layer.fields, [&](const TextField& rule) { return rule.name == kind && matches(rule, state); });
  };
  return layer.has("include") ? any_match("include") : !any_match("exclude");
}

// The old form has INNER_PRODUCT for InnerProduct.
std::string current_type(Text old_type) {
  std::string type;
  for (const Text word : split(old_type, '_')) {
    if (!word.empty()) type += word[0] + lower_case(word.substr(1));
  }
  if (find_importer(type) != nullptr) return type;
  for (const Text known : caffe_layers()) {
    if (equal_ignoring_case(known, type)) return std::string(known);
  }
  return type;
}

// py-faster-rcnn has its proposals made by a script.
std::string type_of(const TextField& layer) {
  const Text type = layer["type"].value;
  if (type == "Python" && layer["python_param"]["layer"].value == "ProposalLayer") return "ProposalLayer";
  return layer.name == "layers" ? current_type(type) : std::string(type);
}

NetLayer::Role role_of(const NetLayer& layer, bool has_inputs) {
  const Text type = layer.type;
  const bool is_loss =
      type.find("Loss") != Text::npos || (type == "Python" && layer.message->has("loss_weight"));
  if (is_loss || type.ends_with("Accuracy") || type.ends_with("Evaluate")) return NetLayer::trains;
  if (type == "Silence" || layer.tops.empty()) return NetLayer::silences;
  if (type == "DummyData") {  // beside real inputs, one with a constant filler means just that
    const TextField& param = (*layer.message)["dummy_data_param"];
    const bool constant = param["data_filler"].get<Text>("type", "constant") == "constant";
    return has_inputs && constant ? NetLayer::computes : NetLayer::feeds;
  }
  const bool source = type == "Input" || type == "Python" || type.ends_with("Data");
  return source && !layer.message->has("bottom") ? NetLayer::feeds : NetLayer::computes;
}

// A size of 0 or less leaves it to --input_shape.
Dims dims_of(std::span<const int64_t> sizes) {
  Dims dims;
  for (const int64_t size : sizes) dims.push_back(size > 0 ? Dim(size) : Dim::symbol("?"));
  return dims;
}

std::vector<std::optional<Dims>> fed_shapes(const NetLayer& layer) {
  const TextField& message = *layer.message;
  std::vector<std::optional<Dims>> shapes;
  for (const Ints& sizes : listed_shapes(message[layer.type == "Input" ? "input_param" : "dummy_data_param"]))
    shapes.emplace_back(dims_of(sizes));
  if (shapes.size() == 1) shapes.resize(layer.tops.size(), shapes[0]);
  if (const TextField& memory = message["memory_data_param"]; layer.type == "MemoryData") {
    const auto size = [&](Text name) { return memory.get<int64_t>(name, 0); };
    shapes = {dims_of(Ints{size("batch_size"), size("channels"), size("height"), size("width")})};
  }
  shapes.resize(layer.tops.size());
  return shapes;
}

}  // namespace

Net::Net(Text text, const TypeMap& type_map) : file(TextField::parse(text)) {
  add_declared_inputs();
  const bool has_inputs = !layers.empty() || std::ranges::any_of(file.fields, [](const TextField& field) {
    return field["type"].value == "Input";
  });
  const TextField& state = file["state"];
  for (const TextField& message : file.fields) {
    if (message.name != "layer" && message.name != "layers") continue;
    if (message.has("layer")) {
      throw Error(Code::unsupported_operator, "it is in Caffe's first form, of 2013",
                  "convert it with Caffe's upgrade_net_proto_text");
    }
    NetLayer layer{.name = message["name"].value, .type = type_of(message), .message = &message};
    if (const auto mapped = type_map.find(layer.type); mapped != type_map.end()) layer.type = mapped->second;
    for (const Text top : message.list<Text>("top")) layer.tops.emplace_back(top);
    layer.role = role_of(layer, has_inputs);
    if (layer.role == NetLayer::feeds) layer.shapes = fed_shapes(layer);
    // A file for training may have its data in that phase alone. In both, the later layer wins.
    const bool stands_in =
        layer.role == NetLayer::feeds && !blobs_.contains(layer.tops[0]) && layer.type != "Input";
    if (stands_in || takes_part(message, state)) add_layer(std::move(layer));
  }
  if (file.has("layer") || file.has("layers")) return;
  if (file.has("base_lr"))
    throw Error(Code::unloadable_model, "it is a solver's settings", "give the network's deploy.prototxt");
  fail(Code::unloadable_model, "it holds no layers");
}

void Net::add_declared_inputs() {
  const std::vector<Text> names = file.list<Text>("input");
  const Ints sizes = file.list<int64_t>("input_dim");
  std::vector<Ints> shapes = listed_shapes(file, "input_shape");
  for (size_t first = 0; first + 4 <= sizes.size(); first += 4)
    shapes.emplace_back(&sizes[first], &sizes[first] + 4);
  if (sizes.size() % 4 != 0 || (!shapes.empty() && shapes.size() != names.size())) {
    throw Error(Code::invalid_model, fmt::format("its {} input(s) do not have a shape each", names.size()),
                "give each input one input_shape, or four input_dim");
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const auto dims = shapes.empty() ? std::nullopt : std::optional(dims_of(shapes[i]));
    const std::string name(names[i]);
    add_layer({name, "Input", &file, NetLayer::feeds, {}, {name}, {dims}});
  }
}

void Net::add_layer(NetLayer layer) {
  const bool is_declared = layer.message == &file;
  for (const Text bottom : is_declared ? std::vector<Text>() : layer.message->list<Text>("bottom")) {
    const auto found = blobs_.find(bottom);
    if (found != blobs_.end()) {
      layer.bottoms.push_back(found->second);
    } else if (layer.role == NetLayer::computes) {  // a loss may have lost its labels
      throw Error(
          Code::invalid_model,
          fmt::format(R"(the layer "{}" reads "{}", which no earlier layer writes)", layer.name, bottom),
          fmt::format("correct the name, or, for an input, add the line: input: \"{}\"", bottom));
    }
  }
  if (layer.name.empty() && !layer.tops.empty()) layer.name = layer.tops[0];
  for (size_t slot = 0; slot < layer.tops.size(); ++slot) blobs_[layer.tops[slot]] = {layers.size(), slot};
  layers.push_back(std::move(layer));
}

bool Net::mentions(Text name) const {
  return blobs_.contains(name) || std::ranges::count(layers, name, &NetLayer::name) > 0;
}

Top Net::top_for(Text item) const {
  if (const auto blob = blobs_.find(item); blob != blobs_.end()) return blob->second;
  const size_t colon = item.rfind(':');
  const Text name = item.substr(0, colon);
  const auto layer = std::ranges::find(layers, name, &NetLayer::name);
  if (layer == layers.end()) {
    std::vector<Text> names;
    names.reserve(layers.size());
    for (const NetLayer& other : layers) names.push_back(other.name);
    const Text near =
        blobs_.contains(name) ? layers[blobs_.find(name)->second.layer].name : nearest(name, names);
    throw Error(Code::unknown_name, fmt::format("--out_nodes names \"{}\", which is not in the model", item),
                near.empty() ? "give the names of tops, or layer:index"
                             : fmt::format("did you mean \"{}:0\"?", near));
  }
  const auto slot = number_in<size_t>(colon == Text::npos ? "" : item.substr(colon + 1));
  if (!slot || *slot >= layer->tops.size()) {
    throw Error(Code::bad_parameter,
                fmt::format("in --out_nodes, \"{}\" is none of the {} top(s) of that layer", item,
                            layer->tops.size()),
                fmt::format("write the top's number after the name, as in \"{}:0\"", name));
  }
  return {static_cast<size_t>(layer - layers.begin()), *slot};
}

// Labels are inputs that only the losses read, often through a few layers of their own.
std::vector<Top> Net::unread_tops() const {
  std::set<Top> read;
  std::set<Top> targets;
  for (const NetLayer& layer : layers) {
    const bool trains = layer.role == NetLayer::trains;
    for (size_t i = trains ? 1 : 0; i < layer.bottoms.size(); ++i)
      (trains ? targets : read).insert(layer.bottoms[i]);
  }
  std::vector<Top> tops;
  for (size_t index = 0; index < layers.size(); ++index) {
    for (size_t slot = 0; slot < layers[index].tops.size(); ++slot) {
      const Top top{index, slot};
      if (layers[index].role == NetLayer::computes && !read.contains(top) && !targets.contains(top))
        tops.push_back(top);
    }
  }
  return tops;
}

void Net::choose_outputs(std::span<const std::string> items) {
  for (const std::string& item : items) outputs.push_back(top_for(item));
  if (items.empty()) outputs = unread_tops();
  if (outputs.empty())
    throw Error(Code::empty_graph, "the network has no outputs", "name them with --out_nodes");
  for (const Top& output : outputs) layers[output.layer].needed = true;
  for (const NetLayer& layer : std::views::reverse(layers)) {
    for (const Top& bottom : layer.bottoms) layers[bottom.layer].needed |= layer.needed;
  }
}

Net::TypeMap read_type_map(const std::filesystem::path& path) {
  Net::TypeMap types;
  if (path.empty()) return types;
  const auto refuse = [&](std::string what) {
    throw Error(Code::bad_parameter, fmt::format("--op_name_map={} {}", path.string(), what),
                "write a line for each type, such as DetectionOutput:SSDDetectionOutput");
  };
  for (const std::string& line : config_lines(path)) {
    if (line.starts_with('#')) continue;
    const std::vector<Text> sides = split(line, ':');
    if (sides.size() != 2 || trim(sides[0]).empty() || trim(sides[1]).empty())
      refuse(fmt::format("has the line \"{}\"", line));
    types[std::string(trim(sides[0]))] = trim(sides[1]);
  }
  if (types.empty()) refuse("is empty");
  return types;
}

}  // namespace omforge::caffe
