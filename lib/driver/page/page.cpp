#include "driver/page/page.h"

#include <nlohmann/json.hpp>

#include "driver/page/graphviz.h"
#include "driver/verify/verdict.h"
#include "om/inspect.h"
#include "support/output_file.h"
#include "support/text.h"
#include "target/chip.h"

namespace omforge {

// page.html with its style and scripts, before and after the place for its data. embed.py defines them.
extern const char page_start[];
extern const char page_end[];

namespace {

using Json = nlohmann::json;

// JSON has no infinity.
double finite(double error) { return std::min(error, 1e300); }

// A page may have 100,000 layers, so these are arrays. model.js names their fields.
Json to_json(const std::vector<Survey::Tensor>& tensors) {
  Json list = Json::array();
  for (const auto& [name, dtype, dims, layout, bytes, offset] : tensors)
    list.push_back(Json::array({name, dtype, dims, layout, bytes, offset}));
  return list;
}

Json to_json(const Survey::Layer& layer, const Verdict* verdict) {
  Json members = Json::array();
  for (const auto& [name, op] : layer.members) members.push_back(Json::array({name, op}));
  Json inputs = Json::array();
  for (const auto& [from, output] : layer.inputs) inputs.push_back(Json::array({from, output}));
  Json error;
  if (verdict != nullptr && !verdict->simulated && verdict->layer_errors.contains(layer.name))
    error = finite(verdict->layer_errors.at(layer.name));
  return Json::array({layer.name, layer.op, members, inputs, to_json(layer.weights), to_json(layer.outputs),
                      layer.subgraphs, layer.operations, layer.on_matrix_unit, error});
}

Json to_json(const Verdict& verdict) {
  Json tables = Json::array();
  for (const Verdict::Table& table : verdict.tables) {
    Json outputs = Json::array();
    for (const auto& [name, found, passed] : table.outputs) {
      outputs.push_back({{"name", name},
                         {"error", finite(found.error)},
                         {"cosine", found.cosine},
                         {"largest", finite(found.largest_difference)},
                         {"flaw", found.flaw},
                         {"passed", passed}});
    }
    tables.push_back(
        {{"title", table.title}, {"limit", table.limit}, {"failure", table.failure}, {"outputs", outputs}});
  }
  Json json = {{"passed", verdict.passed()}, {"tables", tables}, {"notes", verdict.notes}};
  if (verdict.passed()) return json;
  json["finding"] = verdict.finding();
  json["advice"] = verdict.advice();
  if (verdict.diagnosis && !verdict.simulated) json["culprit"] = verdict.diagnosis->file_node;
  return json;
}

// Without a "<", no name can end the element that holds the data.
std::string text_of(const Json& json) {
  return join(split(json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace), '<'),
              "\\u003c", std::identity{});
}

// An object with one more member, a list whose items are text already. As values, they would take far more
// room.
std::string with_list(const Json& object, std::string_view key, const std::string& items) {
  return fmt::format(R"({{"{}":[{}],{})", key, items, std::string_view(text_of(object)).substr(1));
}

std::string html(const om::ModelFile& file, const Verdict* verdict) {
  Json data = {{"file", Json::parse(om::inspect_json(file))}};
  const Chip* const chip = find_chip(om::attr(file.def().attr(), "soc_version").s());
  if (chip != nullptr && chip->matrix_units > 0) data["peak"] = chip->peak_operations();
  if (verdict != nullptr) data["verdict"] = to_json(*verdict);
  const auto layer_text = [&](const Survey::Layer& layer) { return text_of(to_json(layer, verdict)); };
  const auto part_text = [&](const Survey::Part& part) {
    return with_list({{"name", part.name}, {"model", part.model}, {"arena", part.arena_size}}, "layers",
                     join(part.layers, ",", layer_text));
  };
  return page_start + with_list(data, "parts", join(survey(file).parts, ",", part_text)) + page_end;
}

}  // namespace

void write_report(const std::filesystem::path& path, const om::ModelFile& file, const Verdict* verdict) {
  const bool is_graph = path.extension() == ".dot" || path.extension() == ".gv";
  write_file(path, is_graph ? graphviz(survey(file)) : html(file, verdict));
}

void write_page(const Options& options, Report& report, const Verdict* verdict, Messages& messages) {
  const std::filesystem::path page = options.arguments["report"];
  if (page.empty()) return;
  if (report.files.empty() || report.files.back().extension() != ".om")
    return messages.warn("--report describes an .om file, and this command writes none");
  write_report(page, om::ModelFile::open(report.files.back()), verdict);
  report.files.insert(report.files.begin(), page);
}

}  // namespace omforge
