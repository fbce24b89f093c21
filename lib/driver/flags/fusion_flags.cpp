#include "driver/flags/fusion_flags.h"

#include "driver/flags/json_file.h"
#include "driver/flags/type_flags.h"
#include "rewrite/rule_file.h"
#include "support/config_file.h"
#include "support/text.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Text = std::string_view;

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
  for (const auto& [section, groups] : members_of(root, "the file")) {
    if (section == "Priority") continue;  // our rules do not compete, so their order changes nothing
    if (section != "Switch") fail(Code::bad_value, "it has \"{}\" in place of \"Switch\"", section);
    for (const auto& [group, switches] : members_of(groups, section)) {
      if (group != "GraphFusion" && group != "UBFusion")
        fail(Code::bad_value, "\"{}\" is neither GraphFusion nor UBFusion", group);
      for (const auto& [name, state] : members_of(switches, group)) {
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

}  // namespace omforge
