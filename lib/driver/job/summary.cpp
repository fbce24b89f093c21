// A job's figures for scripts.
#include <nlohmann/json.hpp>

#include "driver/job/job.h"
#include "om/inspect.h"
#include "support/folders.h"

namespace omforge {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(const Error& error) {
  return {{"code", fmt::format("E{}", static_cast<int>(error.code()))},
          {"message", error.headline()},
          {"fix", error.fix()}};
}

void add_report(Json& json, const Report& report) {
  Json& files = json["files_written"] = Json::array();
  for (const std::filesystem::path& file : report.files)
    files.push_back({{"path", file.native()}, {"size", size_of_file(file)}});
  json["inputs"] = om::to_json(report.interface.inputs);
  json["outputs"] = om::to_json(report.interface.outputs);
  json["gears"] = report.interface.gears.values;
  json["weight_size"] = report.memory ? Json(report.memory->weights) : Json();
  json["memory_size"] = report.memory ? Json(report.memory->activations) : Json();
  json["float32_nodes"] = report.wide_nodes;
  Json& causes = json["float32_causes"] = Json::array();
  for (const KeptWide& cause : report.causes)
    causes.push_back({{"node", cause.node}, {"reason", cause.reason}});
  json["device_code"] = report.device_code;
  if (!report.handed_over.empty()) json["handed_over"] = report.handed_over;
  if (!report.next_command.empty()) json["next_command"] = report.next_command;
}

}  // namespace

std::string Job::summary(int indent) const {
  Json json = {{"ok", !error},       {"version", OMFORGE_VERSION},    {"command", command},
               {"seconds", seconds}, {"warnings", messages.warnings}, {"files_read", inputs}};
  if (error) {
    json["error"] = to_json(*error);
  } else {
    add_report(json, report);
  }
  // Names need not be UTF-8.
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace omforge
