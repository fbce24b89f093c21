#include "driver/flags/fusion_flags.h"

#include <unistd.h>

#include "driver/flags/json_file.h"
#include "driver/flags/type_flags.h"
#include "passes/flow.h"
#include "rewrite/rule_file.h"
#include "support/config_file.h"
#include "support/environment.h"
#include "support/log.h"
#include "support/number.h"
#include "support/output_file.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Text = std::string_view;

// Gives any fault in a flag's value or file the flag's name, and an example to follow.
template <class Read>
void reading(const Arguments& given, Text flag, Text example, const Read& read) {
  const auto refuse = [&](Text reason) {
    throw Error(Code::bad_value, fmt::format("cannot use --{}={}: {}", flag, given[flag], reason),
                fmt::format("write {}", example));
  };
  try {
    if (given.has(flag)) read();
  } catch (const Json::exception& error) {
    refuse(error.what());
  } catch (const Error& error) {
    refuse(error.what());
  }
}

const Json::object_t& object(const Json& json, Text name) {
  if (!json.is_object()) fail(Code::bad_value, "{} is not an object", name);
  return json.get_ref<const Json::object_t&>();
}

void turn(Fusions& fusions, std::initializer_list<Fusions::Stage> stages, Text name, Text state) {
  const bool on = equal_ignoring_case(trim(state), "on");
  if (!on && !equal_ignoring_case(trim(state), "off"))
    fail(Code::bad_value, "{} is neither on nor off, but \"{}\"", name, state);
  if (trim(name) != "ALL") return fusions.turn(trim(name), on);
  for (const Fusions::Stage stage : stages) fusions.turn_all(stage, on);
}

// "Name:off". A name that we do not know is no fault: each release of atc has others.
void read_switches(const Strings& items, Fusions& fusions) {
  for (const Text item : items) {
    if (item.starts_with('#')) continue;
    const std::vector<Text> parts = split(item, ':');
    if (parts.size() != 2 || trim(parts[0]).empty())
      fail(Code::bad_value, "\"{}\" is not Name:on or Name:off", item);
    turn(fusions, {Fusions::graph, Fusions::ub}, parts[0], parts[1]);
  }
}

void read_switch_file(const fs::path& path, Fusions& fusions) {
  const Strings lines = config_lines(path);
  if (lines.empty() || !lines[0].starts_with('{')) return read_switches(lines, fusions);
  const Json root = read_json(path);
  for (const auto& [section, groups] : object(root, "the file")) {
    if (section == "Priority") continue;  // our rules do not compete, so their order changes nothing
    if (section != "Switch") fail(Code::bad_value, "it has \"{}\" in place of \"Switch\"", section);
    for (const auto& [group, switches] : object(groups, section)) {
      if (group != "GraphFusion" && group != "UBFusion")
        fail(Code::bad_value, "\"{}\" is neither GraphFusion nor UBFusion", group);
      for (const auto& [name, state] : object(switches, group)) {
        turn(fusions, {group == "UBFusion" ? Fusions::ub : Fusions::graph}, name,
             state.is_string() ? state.get<std::string>() : state.type_name());
      }
    }
  }
}

void read_optimization_switch(const Arguments& given, Fusions& fusions) {
  reading(given, "optimization_switch", "items such as 'GeluFusionPass:off;AutomaticUbFusion:on'",
          [&] { read_switches(items_of(given, "optimization_switch"), fusions); });
}

std::shared_ptr<const RuleFile> read_rules(const Arguments& given) {
  if (!given.has("rules")) return nullptr;
  return std::make_shared<const RuleFile>(config_text(given["rules"]), fmt::format("\"{}\"", given["rules"]));
}

// Naming a thing marks it, unless it says otherwise.
void read_flow(const Json& json, FlowSetting setting, FlowSettings& settings) {
  const bool is_node = setting.place.kind == FlowPlace::node;
  bool only_tensors = is_node && !json.empty();
  for (const auto& [key, value] : object(json, setting.node.empty() ? "graph" : setting.node)) {
    if (is_node && (key == "inputs" || key == "outputs")) {
      for (const auto& [number, tensor] : object(value, key)) {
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

// Pass names are plain words. Building this as a JSON value would show in the time of a small conversion.
std::string fusion_result(const Fusions& fusions) {
  const auto entry = [](const auto& pass) {
    return fmt::format(R"(
            "{}": {{
                "effect_times": "{}",
                "match_times": "{}"
            }})",
                       pass.first, pass.second.effects, pass.second.matches);
  };
  return fmt::format(R"({{
    "session_and_graph_id_0_0": {{
        "graph_fusion": {{{}
        }},
        "ub_fusion": {{{}
        }}
    }}
}}
)",
                     join(fusions.counts(Fusions::graph), ",", entry),
                     join(fusions.counts(Fusions::ub), ",", entry));
}

}  // namespace

Fusions read_fusions(const Arguments& given) {
  Fusions fusions;
  for (const auto stage : {Fusions::graph, Fusions::ub}) fusions.turn_all(stage, given["oo_level"] != "O1");
  reading(
      given, "fusion_switch_file",
      R"(lines such as GeluFusionPass:off, or {"Switch": {"GraphFusion": {"ALL": "off"}, "UBFusion": {}}})",
      [&] { read_switch_file(given["fusion_switch_file"], fusions); });
  read_optimization_switch(given, fusions);
  fusions.user_rules = read_rules(given);
  return fusions;
}

void check_optimization_switch(const Arguments& given) {
  Fusions unused;
  read_optimization_switch(given, unused);
}

std::shared_ptr<const CustomOperators> read_custom_operators(const Arguments& given) {
  return read_rules(given);
}

std::shared_ptr<const FlowSettings> read_flow_settings(const Arguments& given) {
  if (!given.has("flow_attrs")) return nullptr;
  const auto settings = std::make_shared<FlowSettings>();
  reading(given, "flow_attrs", R"(JSON such as {"nodes": {"conv1": {"depth": 8, "enqueue_policy": "FIFO"}}})",
          [&] {
            const Json root = read_json(given["flow_attrs"]);
            for (const auto& [key, value] : object(root, "the file")) {
              if (key == "graph") {
                read_flow(value, {.place = {FlowPlace::graph}}, *settings);
              } else if (key == "nodes") {
                for (const auto& [name, node] : object(value, key)) read_flow(node, {name}, *settings);
              } else {
                fail(Code::bad_value, R"(it has "{}" in place of "graph" or "nodes")", key);
              }
            }
          });
  return settings;
}

// The file appears by a rename, so of jobs that share a folder, the last leaves its own, and whole.
void write_fusion_result(const Arguments& given, const Fusions& fusions) {
  if (given["export_compile_stat"] == "0") return;
  const Text work_path = environment("ASCEND_WORK_PATH");
  const fs::path folder = work_path.empty() ? "." : fs::path(work_path) / "FE" / std::to_string(getpid());
  // Root could write even there, but nobody asked for this file.
  std::error_code absent;
  if ((fs::status(folder, absent).permissions() & fs::perms::owner_write) == fs::perms::none) return;
  try {
    update_file(folder / "fusion_result.json", fusion_result(fusions));
  } catch (const Error& error) {
    log::info("{}", error.what());
  }
}

}  // namespace omforge
