#include "driver/study.h"

#include <set>

#include "om/air.h"

namespace omforge {
namespace {

// Importing costs little, since weights stay in their files. So each use of the graph starts afresh.
// The last gear stands for all.
Imported simplified_model(const Options& options) {
  Imported model = import_onnx(options.model, options.fixed_shapes().back());
  PassContext context = options.pass_context(/*read_all_weights=*/true);
  run_passes(model.graph, simplify_passes(), context);
  return model;
}

// Under any other mode, the vendor's lists and the user's decide.
Protection find_protection(const Options& options, Graph graph) {
  if (options.precision != Precision::fp16 || !options.auto_keep_dtype) return {};
  PassContext context = options.pass_context(/*read_all_weights=*/true);
  choose_precision(graph, context);
  std::set<std::string> seen;
  std::erase_if(context.wide_nodes, [&](const std::string& name) { return !seen.insert(name).second; });
  return {std::move(context.wide_nodes), std::move(context.causes)};
}

// Trouble at a node may be a gap in our importer. Trouble with the file or its inputs is not.
bool vendor_would_refuse_too(const Error& error) {
  using enum Code;
  constexpr Code certain[] = {bad_value, unknown_name, not_an_input, unloadable_model, empty_graph, no_graph};
  return error.code() == unreadable_file ||
         (!error.has_place() && std::ranges::count(certain, error.code()) > 0);
}

std::optional<Departure> gravest_departure(const Options& options, const Study& study) {
  try {
    const auto found = vendor_departures(options.model, study.model ? &study.model->graph : nullptr);
    const auto gravest = std::ranges::max_element(found, {}, &Departure::changes_result);
    if (gravest != found.end()) return *gravest;
  } catch (const Error& error) {
    log::info("the model cannot be searched: {}", error.headline());
  }
  return std::nullopt;
}

}  // namespace

Study study_model(const Options& options, Messages& messages) {
  Study study;
  const Argument* obstacle = options.needs_vendor_parser();
  if (obstacle != nullptr) study.obstacle = obstacle->word() + " needs the vendor's parser";
  if (options.arguments["framework"] != "5" || options.mode() != "0") return study;

  try {
    if (!options.has_ranges) study.protection = find_protection(options, simplified_model(options).graph);
    if (!options.has_ranges && options.gears.values.empty()) {
      study.model = import_onnx(options.model, options.input_shapes);
      if (study.obstacle.empty()) study.obstacle = om::air_obstacle(study.model->graph);
    }
  } catch (const std::exception&) {
    const Error error = current_error();
    if (vendor_would_refuse_too(error)) throw;
    study.obstacle = "omforge cannot read this model";
    messages.warn("{}, so it was handed over unchecked: {}", study.obstacle, error.headline());
  }
  study.departure = gravest_departure(options, study);
  return study;
}

AirModel write_air_model(const Options& options, const std::filesystem::path& path) {
  Imported model = simplified_model(options);
  refuse_to_replace(model.files, path);
  Graph& graph = model.graph;
  om::restore_output_names(graph);
  // So that the nodes to protect get the names that they have in the file.
  const std::vector<std::string> names = unique_names(graph);
  auto name = names.begin();
  for (Node& node : graph) node.name = *name++;
  om::Interface interface = om::write_air(path, graph, options.input_format).interface;
  return {std::move(interface), find_protection(options, std::move(graph))};
}

}  // namespace omforge
