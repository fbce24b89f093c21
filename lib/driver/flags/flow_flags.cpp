#include "driver/flags/flow_flags.h"

#include "driver/flags/json_file.h"
#include "passes/flow.h"
#include "support/number.h"

namespace omforge {
namespace {

using Json = nlohmann::json;

// Naming a thing marks it, unless it says otherwise.
void read_flow(const Json& json, FlowSetting setting, FlowSettings& settings) {
  const bool is_node = setting.place.kind == FlowPlace::node;
  bool only_tensors = is_node && !json.empty();
  for (const auto& [key, value] : members_of(json, setting.node.empty() ? "graph" : setting.node)) {
    if (is_node && (key == "inputs" || key == "outputs")) {
      for (const auto& [number, tensor] : members_of(value, key)) {
        const std::optional<size_t> index = number_in<size_t>(number);
        if (!index) fail(Code::bad_value, "the {} of {} are numbered, not \"{}\"", key, setting.node, number);
        read_flow(tensor, {setting.node, {key == "inputs" ? FlowPlace::input : FlowPlace::output, *index}},
                  settings);
      }
      continue;
    }
    only_tensors = false;
    if (key == "marked" || key == flow_mark) {
      setting.flow.marked = value.get<bool>();
    } else if (key == "enqueue_policy" || key == flow_policy) {
      setting.flow.policy = value.get<std::string>();
    } else if (key == "depth" || key == flow_depth) {
      if (!value.is_number_integer() || value > INT32_MAX)
        fail(Code::bad_value, "a depth is no 32-bit integer");
      setting.flow.depth = value.get<int64_t>();
    } else {
      fail(Code::bad_value, "there is no flow attribute \"{}\"", key);
    }
  }
  if (only_tensors) return;
  setting.flow.marked = setting.flow.marked.value_or(true);
  settings.push_back(std::move(setting));
}

}  // namespace

std::shared_ptr<const FlowSettings> read_flow_settings(const Arguments& given) {
  if (!given.has("flow_attrs")) return nullptr;
  const auto settings = std::make_shared<FlowSettings>();
  reading(given, "flow_attrs", R"(JSON such as {"nodes": {"conv1": {"depth": 8, "enqueue_policy": "FIFO"}}})",
          [&] {
            const Json root = read_json(given["flow_attrs"]);
            for (const auto& [key, value] : members_of(root, "the file")) {
              if (key == "graph") {
                read_flow(value, {.place = {FlowPlace::graph}}, *settings);
              } else if (key == "nodes") {
                for (const auto& [name, node] : members_of(value, key)) read_flow(node, {name}, *settings);
              } else {
                fail(Code::bad_value, R"(it has "{}" in place of "graph" or "nodes")", key);
              }
            }
          });
  return settings;
}

}  // namespace omforge
