// The file is protobuf text. It is read here by hand, so that errors can name the key and the fix.
#include "driver/flags/aipp_config.h"

#include "support/config_file.h"
#include "support/number.h"
#include "support/text.h"

namespace omforge {
namespace {

using Text = std::string_view;

struct Key {
  enum Kind { integer, real, boolean, choice, text };

  Text names;  // separated by |
  Kind kind;
  int64_t least = 0;
  int64_t most = 0;
  Text choices = {};  // numbered from 1
};

constexpr Key keys[] = {
    {"aipp_mode", Key::choice, 0, 0, "static|dynamic"},
    {"input_format", Key::choice, 0, 0, "YUV420SP_U8|XRGB8888_U8|RGB888_U8|YUV400_U8"},
    {"related_input_name", Key::text},
    {"related_input_rank|input_edge_idx|max_src_image_size|raw_rgbir_to_f16_n", Key::integer, 0, UINT32_MAX},
    {"csc_switch|rbuv_swap_switch|ax_swap_switch|crop|padding|resize|single_line_mode|support_rotation",
     Key::boolean},
    {"src_image_size_w|src_image_size_h|crop_size_w|crop_size_h|resize_output_w|resize_output_h",
     Key::integer, 0, 4096},
    {"load_start_pos_w|load_start_pos_h", Key::integer, 0, 4095},
    {"left_padding_size|right_padding_size|top_padding_size|bottom_padding_size", Key::integer, 0, 32},
    {"matrix_r0c0|matrix_r0c1|matrix_r0c2|matrix_r1c0|matrix_r1c1|matrix_r1c2|matrix_r2c0|matrix_r2c1|"
     "matrix_r2c2",
     Key::integer, INT16_MIN, INT16_MAX},
    {"input_bias_0|input_bias_1|input_bias_2|output_bias_0|output_bias_1|output_bias_2", Key::integer, 0,
     255},
    {"mean_chn_0|mean_chn_1|mean_chn_2|mean_chn_3", Key::integer, 0, 255},
    {"min_chn_0|min_chn_1|min_chn_2|min_chn_3", Key::real, 0, 255},
    {"var_reci_chn_0|var_reci_chn_1|var_reci_chn_2|var_reci_chn_3|padding_value|cpadding_value", Key::real,
     -65504, 65504},
};

const Key& find_key(Text name) {
  std::vector<Text> known;
  for (const Key& key : keys) {
    for (const Text other : split(key.names, '|')) {
      if (other == name) return key;
      known.push_back(other);
    }
  }
  const Text near = nearest(name, known);
  refuse_aipp(fmt::format("there is no key \"{}\"", name),
              near.empty() ? "remove it" : fmt::format("did you mean {}?", near));
}

[[noreturn]] void refuse_value(Text name, Text value, std::string fix) {
  refuse_aipp(fmt::format("{} cannot be \"{}\"", name, value), std::move(fix));
}

int64_t parse_choice(const Key& key, Text name, Text word) {
  const std::vector<Text> choices = split(key.choices, '|');
  const int64_t number =
      number_in<int64_t>(word).value_or(std::ranges::find(choices, word) - choices.begin() + 1);
  if (number < 1 || number > std::ssize(choices))
    refuse_value(name, word, "choose one of " + join(choices, ", "));
  return number;
}

AttrValue parse_value(Text name, Text word) {
  const Key& key = find_key(name);
  const bool has_suffix = word.ends_with('f') || word.ends_with('F');  // as a real may
  switch (key.kind) {
    case Key::integer:
      if (const auto number = number_in<int64_t>(word)) return *number;
      refuse_value(name, word,
                   name.starts_with("mean_chn")
                       ? "give a whole number; min_chn, also subtracted, takes fractions"
                       : "give a whole number");
    case Key::real:
      if (const auto number = number_in<float>(word.substr(0, word.size() - (has_suffix ? 1 : 0))))
        return *number;
      refuse_value(name, word, "give a number");
    case Key::boolean:
      if (is_among(word, "true|True|t|1|false|False|f|0")) return is_among(word, "true|True|t|1");
      refuse_value(name, word, "give true or false");
    case Key::choice: return parse_choice(key, name, word);
    default:
      if (word.size() < 2 || (word[0] != '"' && word[0] != '\'') || word.back() != word[0])
        refuse_value(name, word, "put the name in quotes");
      return std::string(word.substr(1, word.size() - 2));
  }
}

// Words, quoted names and braces. Colons, commas and semicolons only part them.
std::vector<std::string> words_of(const std::filesystem::path& path) {
  constexpr Text gaps = " \t\r:,;";
  std::vector<std::string> words;
  for (const std::string& line : config_lines(path)) {
    for (size_t at = line.find_first_not_of(gaps); at < line.size() && line[at] != '#';) {
      size_t end = std::max(line.find_first_of(" \t\r:,;{}#", at), at + 1);
      if (line[at] == '{' || line[at] == '}') end = at + 1;
      if (line[at] == '"' || line[at] == '\'') end = std::min(line.find(line[at], at + 1), line.size()) + 1;
      words.push_back(line.substr(at, end - at));
      at = line.find_first_not_of(gaps, end);
    }
  }
  return words;
}

std::vector<AippBlock> parse_blocks(const std::vector<std::string>& words) {
  const std::string form = "write aipp_op { key: value ... }";
  size_t place = 0;
  const auto next = [&]() -> Text {
    if (place == words.size()) refuse_aipp("the file ends before an aipp_op block does", form);
    return words[place++];
  };
  std::vector<AippBlock> blocks;
  while (blocks.empty() || place < words.size()) {
    for (const Text expected : {"aipp_op", "{"}) {
      if (const Text word = next(); word != expected)
        refuse_aipp(fmt::format(R"("{}" stands where "{}" should)", word, expected), form);
    }
    auto& settings = blocks.emplace_back().settings;
    for (Text name = next(); name != "}"; name = next()) {
      const AttrValue value = parse_value(name, next());
      // An input has one block, which must list all its readers: the list says nothing.
      if (name == "input_edge_idx") continue;
      if (!settings.emplace(name, value).second)
        refuse_aipp(fmt::format("{} is given twice", name), "keep one");
    }
  }
  return blocks;
}

void fill_defaults(AippBlock& block) {
  // BT.601, narrow range.
  constexpr int64_t yuv_to_bgr[3][3] = {{298, 516, 0}, {298, -100, -208}, {298, 0, 409}};
  constexpr int64_t rgb_to_yuv[3][3] = {{66, 129, 25}, {-38, -74, 112}, {112, -94, -18}};
  constexpr int64_t biases[3] = {16, 128, 128};

  auto& settings = block.settings;
  settings.emplace("input_format", int64_t{0});
  const auto& matrix = block.format() == PixelFormat::yuv420sp ? yuv_to_bgr : rgb_to_yuv;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) settings.emplace(fmt::format("matrix_r{}c{}", i, j), matrix[i][j]);
    settings.emplace(fmt::format("input_bias_{}", i), biases[i]);
    settings.emplace(fmt::format("output_bias_{}", i), biases[i]);
  }
  for (int i = 0; i < 4; ++i) settings.emplace(fmt::format("var_reci_chn_{}", i), 1.0F);

  const AttrValue zeros[] = {int64_t{0}, 0.0F, false, int64_t{0}, std::string()};  // by kind
  for (const Key& key : keys) {
    for (const Text name : split(key.names, '|')) settings.emplace(name, zeros[key.kind]);
  }
  settings.erase("input_edge_idx");
  for (auto& [name, value] : settings) {
    const bool is_crop = name.starts_with("load_start_pos") || name.starts_with("crop_size");
    if (is_crop ? !block.get<bool>("crop") : name.ends_with("padding_size") && !block.get<bool>("padding"))
      value = int64_t{0};
  }
}

void check_ranges(const AippBlock& block) {
  for (const auto& [name, value] : block.settings) {
    const Key& key = find_key(name);
    const auto check = [&, &name = name]<class Number>(Number number) {
      if (number >= static_cast<Number>(key.least) && number <= static_cast<Number>(key.most)) return;
      refuse_value(name, fmt::format("{}", number), fmt::format("give {} to {}", key.least, key.most));
    };
    if (key.kind == Key::integer) check(std::get<int64_t>(value));
    if (key.kind == Key::real) check(std::get<float>(value));
  }
}

void check_static(const AippBlock& block, bool has_size_gears) {
  const bool crops = block.get<bool>("crop");
  const bool pads = block.get<bool>("padding");
  const auto need = [&](Text name, Text reason) {
    if (block.get(name) == 0) refuse_aipp(fmt::format("{} needs {}", reason, name), "add it to the block");
  };
  need("input_format", "static AIPP");
  if (has_size_gears &&
      (crops || pads || block.get("src_image_size_w") + block.get("src_image_size_h") > 0)) {
    refuse_aipp("with --dynamic_image_size, each gear sets the size of the source image",
                "remove src_image_size_w, src_image_size_h, crop and padding");
  }
  for (const char axis : {'w', 'h'}) {
    if (crops || pads) need(fmt::format("src_image_size_{}", axis), crops ? "crop" : "padding");
    if (crops && pads) need(fmt::format("crop_size_{}", axis), "crop with padding");
  }
  if (block.get<bool>("resize"))
    refuse_aipp("resize is reserved", "remove it, and resize the image beforehand");
  if (block.format() == PixelFormat::yuv400 && block.get<bool>("csc_switch"))
    refuse_aipp("csc_switch is on, but YUV400_U8 has no colours", "turn it off");
}

void check_dynamic(const AippBlock& block) {
  if (block.get("max_src_image_size") == 0)
    refuse_aipp("dynamic AIPP needs max_src_image_size",
                "give the bytes of the largest batch of source images");
}

}  // namespace

std::vector<AippBlock> read_aipp_config(const Options& options) {
  const Text path = options.arguments["insert_op_conf"];
  if (path.empty()) return {};
  const bool has_size_gears = options.gears.kind == om::GearKind::image_size;
  std::vector<AippBlock> blocks = parse_blocks(words_of(path));
  for (AippBlock& block : blocks) {
    fill_defaults(block);
    check_ranges(block);
    if (block.get("aipp_mode") == 0) refuse_aipp("aipp_mode is missing", "add aipp_mode: static, or dynamic");
    if (block.is_dynamic() != blocks.front().is_dynamic())
      refuse_aipp("aipp_mode differs between the blocks", "make them all static or all dynamic");
    if (block.is_dynamic())
      check_dynamic(block);
    else
      check_static(block, has_size_gears);
  }
  return blocks;
}

}  // namespace omforge
