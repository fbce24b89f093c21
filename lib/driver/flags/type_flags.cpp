#include "driver/flags/type_flags.h"

#include "driver/flags/json_file.h"
#include "driver/flags/value_rules.h"
#include "support/config_file.h"
#include "support/number.h"
#include "support/text.h"

namespace omforge {
namespace {

DType output_type(std::string_view word) {
  using enum DType;
  constexpr std::pair<std::string_view, DType> types[] = {
      {"FP32", f32},  {"FP16", f16},   {"UINT8", u8},  {"INT8", i8},    {"INT16", i16}, {"UINT16", u16},
      {"INT32", i32}, {"UINT32", u32}, {"INT64", i64}, {"UINT64", u64}, {"DOUBLE", f64}};
  for (const auto& [name, dtype] : types) {
    if (equal_ignoring_case(name, trim(word))) return dtype;
  }
  throw Error(Code::bad_value, fmt::format("--output_type cannot be \"{}\"", word),
              "choose one of " + join(types, ", ", [](const auto& type) { return std::string(type.first); }));
}

// "node:index:TYPE". The node's name may have colons too.
PortTypes::Output one_output(std::string_view item) {
  std::vector<std::string_view> fields = split(item, ':');
  const auto index = number_in<int64_t>(fields.size() >= 3 ? trim(fields.end()[-2]) : "");
  if (!index) {
    throw Error(Code::bad_value, fmt::format("in --output_type, \"{}\" is not node:index:TYPE", item),
                "write one type for all outputs, as in --output_type=FP16, or items such as conv:0:FP16");
  }
  const std::string node = join(std::span(fields).first(fields.size() - 2), ":");
  return {std::string(trim(node)), *index, output_type(fields.back())};
}

std::string_view operator_type(std::string_view text) {
  const std::string_view type = trim(text);
  const auto is_alphanumeric = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  if (!type.empty() && type[0] >= 'A' && type[0] <= 'Z' && std::ranges::all_of(type, is_alphanumeric))
    return type;
  throw Error(Code::bad_parameter, fmt::format("in --keep_dtype, \"{}\" is no operator type", type),
              "write the vendor's name for the type, as in OpType::SoftmaxV2");
}

void read_mixlist(const std::filesystem::path& path, PrecisionLists& lists) try {
  using Json = nlohmann::json;
  const Json root = read_json(path);
  const auto types = [&](const char* list, const char* change) {
    return root.value(list, Json::object()).value(change, Strings{});
  };
  for (const char* list : {"white-list", "black-list"}) {
    for (const std::string& type : types(list, "to-remove")) lists.mixed[type] = Shade::grey;
  }
  for (const std::string& type : types("white-list", "to-add")) lists.mixed[type] = Shade::white;
  for (const std::string& type : types("black-list", "to-add")) lists.mixed[type] = Shade::black;
} catch (const nlohmann::json::exception& error) {
  throw Error(Code::bad_value,
              fmt::format("cannot read \"{}\" (--modify_mixlist): {}", path.string(), error.what()),
              R"(write JSON such as {"black-list": {"to-add": ["Softmax"]}})");
}

}  // namespace

Strings items_of(const Arguments& given, std::string_view flag) {
  Strings items;
  for (const std::string_view item : split(given[flag], ';')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

PortTypes read_port_types(const Arguments& given) {
  PortTypes types{.half_inputs = items_of(given, "input_fp16_nodes")};
  const Strings items = items_of(given, "output_type");
  if (items.size() == 1 && items[0].find(':') == std::string::npos) {
    types.all_outputs = output_type(items[0]);
  } else {
    for (const std::string& item : items) types.outputs.push_back(one_output(item));
  }

  const bool channels_last =
      given.has("input_format") ? given["input_format"] == "NHWC" : given["framework"] == "3";
  const Layout blocked{Format::nc1hwc0, channels_last ? Format::nhwc : Format::nchw, 16};
  const std::vector<bool> inputs = booleans_of(given, "is_input_adjust_hw_layout");
  for (size_t i = 0; i < std::min(inputs.size(), types.half_inputs.size()); ++i) {
    if (inputs[i]) types.input_layouts[types.half_inputs[i]] = blocked;
  }
  for (const bool adjust : booleans_of(given, "is_output_adjust_hw_layout")) {
    if (adjust) types.half_outputs.push_back(types.output_layouts.size());
    types.output_layouts.push_back(adjust ? blocked : Layout{});
  }
  return types;
}

PrecisionLists read_precision_lists(const Arguments& given) {
  constexpr std::string_view type_prefix = "OpType::";
  PrecisionLists lists;
  if (given.has("modify_mixlist")) read_mixlist(given["modify_mixlist"], lists);
  if (!given.has("keep_dtype")) return lists;
  for (const std::string& line : config_lines(given["keep_dtype"])) {
    if (line.starts_with(type_prefix))
      lists.kept_types.emplace(operator_type(std::string_view(line).substr(type_prefix.size())));
    else
      lists.kept_nodes.insert(line);
  }
  return lists;
}

void warn_of_idle_entries(const PrecisionLists& lists, const Graph& graph, Strings& warnings) {
  auto idle = lists.kept_nodes;
  if (!idle.empty()) for_each_node(graph, [&](const Node& node) { idle.erase(node.name); });
  if (!idle.empty())
    warnings.push_back("--keep_dtype names nodes that the model does not compute: " + join(idle, ", "));
}

}  // namespace omforge
