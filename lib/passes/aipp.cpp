#include "passes/aipp.h"

#include "core/cast.h"
#include "exec/builder.h"
#include "om/notes.h"
#include "ops/aipp.h"
#include "support/text.h"

namespace omforge {
namespace {

// Applications and the runtime look for these names.
constexpr std::string_view settings_name = "ascend_dynamic_aipp_data";

Ints as_nhwc(const Ints& sizes, Format format) {
  return format == Format::nhwc ? sizes : Ints{sizes[0], sizes[2], sizes[3], sizes[1]};
}

Node& input_for(const AippBlock& block, const Graph& graph) {
  const std::vector<const Value*> inputs = graph.inputs();
  const auto name_of_input = [](const Value* input) { return input->producer->name; };
  const auto& name = block.get<std::string>("related_input_name");
  const int64_t rank = name.empty() ? block.get("related_input_rank")
                                    : std::ranges::find(inputs, name, name_of_input) - inputs.begin();
  if (rank < std::ssize(inputs)) return *inputs[rank]->producer;
  refuse_aipp(name.empty()
                  ? fmt::format("related_input_rank is {}, and the model has no such input", rank)
                  : fmt::format("related_input_name is \"{}\", and the model has no such input", name),
              "choose among these, counting from 0: " + join(inputs, ", ", name_of_input));
}

void check_input(const Node& data, const AippBlock& block, Format format) {
  const Type& type = data.output()->type;
  const std::string input = fmt::format("the input \"{}\" is {}", data.name, type.str());
  if (format != Format::nchw && format != Format::nhwc)
    refuse_aipp(fmt::format("--input_format is {}", name_of(format)),
                "give --input_format=NCHW, or NHWC if the channels come last");
  if (type.rank() != 4 || (type.dtype != DType::f32 && type.dtype != DType::f16 && type.dtype != DType::u8)) {
    refuse_aipp(input + ", which is no batch of images",
                "set related_input_rank to an input with 4 axes, of float32, float16 or uint8");
  }
  if (!type.fixed()) {
    refuse_aipp(
        fmt::format("the sizes of the input \"{}\" vary", data.name),
        "write -1 for each free size, and list gears in --dynamic_batch_size or --dynamic_image_size");
  }
  const int64_t channels = as_nhwc(type.sizes(), format)[3];
  if (channels != 1 && channels != 3) {
    refuse_aipp(fmt::format("{}, which in {} has {} channels", input, name_of(format), channels),
                "use an input with 1 or 3 channels, and check --input_format");
  }
  if (channels != 1 && !block.is_dynamic() && block.format() == PixelFormat::yuv400)
    refuse_aipp(input + ", but input_format YUV400_U8 has one channel", "choose a format with colours");
}

// Along the width or the height.
struct Extent {
  int32_t source, start, kept, before, after;
};

Extent extent_of(const AippBlock& block, char axis, int64_t wanted) {
  const auto key = [&](std::string_view stem) { return fmt::format("{}_{}", stem, axis); };
  const auto number = [&](const std::string& name, int64_t for_zero = 0) {
    return static_cast<int32_t>(block.get(name) != 0 ? block.get(name) : for_zero);
  };
  const bool crops = block.get<bool>("crop");
  const int32_t source = number(key("src_image_size"), wanted);
  const Extent extent{.source = source,
                      .start = number(key("load_start_pos")),
                      .kept = crops ? number(key("crop_size"), wanted) : source,
                      .before = number(axis == 'w' ? "left_padding_size" : "top_padding_size"),
                      .after = number(axis == 'w' ? "right_padding_size" : "bottom_padding_size")};

  if (block.format() == PixelFormat::yuv420sp && (source % 2 != 0 || extent.start % 2 != 0)) {
    refuse_aipp(fmt::format("{} is {} and {} is {}, but YUV420SP_U8 needs both even", key("src_image_size"),
                            source, key("load_start_pos"), extent.start),
                "choose even numbers; a crop can still have an odd size");
  }
  if (extent.start + extent.kept > source) {
    refuse_aipp(fmt::format("{} + {} is {}, which exceeds {}, {}", key("load_start_pos"), key("crop_size"),
                            extent.start + extent.kept, key("src_image_size"), source),
                "move the crop inside the source image");
  }
  if (const int32_t padding = extent.before + extent.after; extent.kept + padding != wanted) {
    const std::string culprit = key(crops ? "crop_size" : "src_image_size");
    refuse_aipp(fmt::format("{} is {} and the padding {}, but the model's {} is {}", culprit, extent.kept,
                            padding, axis == 'w' ? "width" : "height", wanted),
                fmt::format("set {} to {}, or change the crop, the padding or --input_shape", culprit,
                            wanted - padding));
  }
  return extent;
}

Weight static_settings(const AippBlock& block, const Extent& x, const Extent& y) {
  AippBatch batch{.format = block.format(),
                  .convert_colour = block.get<bool>("csc_switch"),
                  .swap_chroma = block.get<bool>("rbuv_swap_switch"),
                  .skip_first_byte = block.get<bool>("ax_swap_switch"),
                  .image_count = 1,
                  .width = x.source,
                  .height = y.source};
  AippImage image{.crop = 1,
                  .padding = 1,
                  .crop_x = x.start,
                  .crop_y = y.start,
                  .crop_width = x.kept,
                  .crop_height = y.kept,
                  .top = y.before,
                  .bottom = y.after,
                  .left = x.before,
                  .right = x.after};
  for (int i = 0; i < 3; ++i) {
    const auto key = [&](std::string_view stem) { return fmt::format("{}_{}", stem, i); };
    for (int j = 0; j < 3; ++j)
      batch.matrix[i][j] = static_cast<int16_t>(block.get(fmt::format("matrix_r{}c{}", i, j)));
    batch.input_bias[i] = static_cast<uint8_t>(block.get(key("input_bias")));
    batch.output_bias[i] = static_cast<uint8_t>(block.get(key("output_bias")));
    image.mean[i] = static_cast<int16_t>(block.get(key("mean_chn")));
    image.min[i] = to_half(block.get<float>(key("min_chn")));
    image.factor[i] = to_half(block.get<float>(key("var_reci_chn")));
  }
  const Tensor bytes(DType::u8, {aipp_settings_bytes(1)});
  store(bytes.data.get(), batch);
  store(bytes.data.get() + sizeof batch, image);
  return Weight(bytes);
}

// "NCHW:DT_FLOAT:data:76800:4:1,3,80,80"
Strings port_note(std::string_view name, const Type& type, Format format) {
  const std::string_view dtype = info(type.dtype).vendor_name;
  std::string field(name);
  std::ranges::replace(field, ':', '_');  // the runtime counts the colons
  return {fmt::format("{}:{}:{}:{}:4:{}", name_of(format), dtype, field, type.byte_size(),
                      join(type.sizes(), ","))};
}

class Inserter {
 public:
  Inserter(Graph& graph, Format format)
      : graph_(graph), format_(format), inputs_(std::ssize(graph.inputs())) {}

  void insert(Node& data, const AippBlock& block) {
    const Type wanted = data.output()->type;
    const Ints sizes = as_nhwc(wanted.sizes(), format_);
    const std::string name = data.name + "_0_aipp";
    Node& aipp = add_node(
        graph_, "Aipp", name, {nullptr, nullptr},
        {{"channels_last", format_ == Format::nhwc}, {"padding_value", block.get<float>("padding_value")}},
        after_inputs());
    graph_.set_outputs(aipp, {wanted});
    replace_uses(data.output(), aipp.output());
    aipp.set_input(0, data.output());
    aipp.set_input(1, block.is_dynamic() ? make_dynamic(data, aipp, block, sizes)
                                         : make_static(data, aipp, block, sizes));

    note_settings(data, data, block);
    data.notes[om::notes::aipp_inputs] = port_note(data.name, wanted, format_);
    data.notes[om::notes::aipp_outputs] = port_note("features", wanted, format_);
  }

 private:
  Node* after_inputs() const {
    const Node* last = graph_.inputs().back()->producer;
    return &*std::next(std::ranges::find(graph_, last, [](const Node& node) { return &node; }));
  }

  // The runtime finds the images by their rank alone, even if the block names them.
  static void note_settings(Node& holder, const Node& images, const AippBlock& block) {
    for (const auto& [key, value] : block.settings) {
      holder.notes[om::notes::aipp_key_prefix + key] =
          key == "related_input_rank" ? AttrValue(images.attr<int64_t>("index")) : value;
    }
  }

  // These two give the Data node its new type, and return the settings.
  Value* make_static(Node& data, Node& aipp, const AippBlock& block, const Ints& sizes) {
    const Extent x = extent_of(block, 'w', sizes[2]);
    const Extent y = extent_of(block, 'h', sizes[1]);
    Ints shown{sizes[0], y.source, x.source, raw_image_bytes(block.format(), 1, 1)};
    Ints buffer = shown;
    if (block.format() == PixelFormat::yuv420sp) {  // the U and V of four pixels follow as further rows
      buffer[1] = buffer[1] * 3 / 2;
      shown[3] = 3;
    }
    data.output()->type = Type::of(DType::u8, buffer);
    data.notes[om::notes::aipp_mode] = std::string("static_aipp");
    data.notes[om::notes::buffer_dims] = buffer;
    data.notes[om::notes::shown_dims] = shown;
    return Builder(graph_, aipp.name + "_settings", &aipp).constant(static_settings(block, x, y));
  }

  Value* make_dynamic(Node& data, Node& aipp, const AippBlock& block, const Ints& sizes) {
    if (sizes[0] > UINT8_MAX)
      refuse_aipp(fmt::format("the batch has {} images", sizes[0]), "use at most 255, or static AIPP");
    const std::string name =
        dynamic_count_ == 0 ? std::string(settings_name) : fmt::format("{}_{}", settings_name, aipp.name);
    Node& settings = add_node(graph_, "Data", name, {}, {{"index", inputs_ + dynamic_count_++}}, &aipp);
    graph_.set_outputs(settings, {Type::of(DType::u8, {aipp_settings_bytes(sizes[0])})});
    settings.notes = {{om::notes::aipp_mode, std::string(om::notes::aipp_settings_mode)},
                      {om::notes::aipp_partner, data.name}};
    note_settings(settings, data, block);

    data.output()->type = Type::of(DType::u8, {1, block.get("max_src_image_size")});
    data.notes[om::notes::aipp_mode] = std::string("dynamic_aipp");
    data.notes[om::notes::aipp_partner] = name;
    data.notes[om::notes::dynamic_aipp_dims] = Ints{sizes[0], -1, -1, -1};
    return settings.output();
  }

  Graph& graph_;
  Format format_;
  int64_t inputs_;  // the model's own
  int64_t dynamic_count_ = 0;
};

// Puts -1 where the gears differ.
void note_free_dims(Node& data, Format format) {
  const auto free = data.notes.find(om::notes::free_dims);
  if (free == data.notes.end()) return;
  const Ints pattern = as_nhwc(std::get<Ints>(free->second), format);
  const auto shown = data.notes.find(om::notes::shown_dims);
  free->second = shown != data.notes.end() ? shown->second : pattern;
  for (const auto* key : {om::notes::free_dims, om::notes::buffer_dims, om::notes::dynamic_aipp_dims}) {
    const auto note = data.notes.find(key);
    for (size_t axis = 0; axis < pattern.size() && note != data.notes.end(); ++axis) {
      if (pattern[axis] == -1) std::get<Ints>(note->second)[axis] = -1;
    }
  }
}

}  // namespace

void refuse_aipp(std::string_view what, std::string fix) {
  throw Error(Code::bad_aipp, fmt::format("--insert_op_conf: {}", what), std::move(fix));
}

void insert_aipp(Graph& graph, std::span<const AippBlock> blocks, Format format) {
  if (blocks.empty()) return;
  std::vector<Node*> inputs;
  for (const AippBlock& block : blocks) {
    Node& data = input_for(block, graph);
    if (std::ranges::count(inputs, &data) > 0) {
      refuse_aipp(fmt::format("the input \"{}\" has two aipp_op blocks", data.name),
                  "give each block a related_input_rank of its own");
    }
    check_input(data, block, format);
    inputs.push_back(&data);
  }
  Inserter inserter(graph, format);
  for (size_t i = 0; i < blocks.size(); ++i) inserter.insert(*inputs[i], blocks[i]);
}

void join_aipp_notes(Graph& root, Format format) {
  const Node& gears = *root.outputs().front()->producer;
  for (const Value* input : root.inputs()) {
    Node& data = *input->producer;
    if (!data.notes.contains(om::notes::aipp_inputs)) continue;
    note_free_dims(data, format);
    for (const auto* key : {om::notes::aipp_inputs, om::notes::aipp_outputs}) {
      Strings all;
      for (const Graph& gear : gears.subgraphs) {
        const Node& own = *gear.inputs()[data.attr<int64_t>("index")]->producer;
        all.push_back(std::get<Strings>(own.notes.at(key)).front());
      }
      data.notes[key] = all;
    }
  }
}

}  // namespace omforge
