#include "driver/handover/study.h"

#include "driver/gear_union.h"
#include "om/air.h"
#include "support/folders.h"
#include "support/parallel.h"
#include "tensor/allowance.h"

namespace omforge {
namespace {

Graph simplified(Graph graph, PassContext context) {
  run_passes(graph, simplify_passes(), context);
  return graph;
}

// Under any other mode, the vendor's lists and the user's decide.
bool protects(const Options& options) {
  return options.precision == Precision::fp16 && options.auto_keep_dtype;
}

Protection protection_of(Graph graph, PassContext context) {
  choose_precision(graph, context);
  Protection protection;
  protection.add({std::move(context.wide_nodes), std::move(context.causes)});
  return protection;
}

// Trouble at a node may be a gap in our importer. Trouble with the file or its inputs is not,
// though only ONNX has a standard to say so: the vendor may read dialects of the others that we do not.
bool vendor_would_refuse_too(const Options& options, const Error& error) {
  if (options.framework() != Framework::onnx) return false;
  using enum Code;
  constexpr Code certain[] = {bad_value, unknown_name, not_an_input, unloadable_model, empty_graph, no_graph};
  return error.code() == unreadable_file ||
         (!error.has_place() && std::ranges::count(certain, error.code()) > 0);
}

// Without a model, only ONNX's are found, and only those that do not depend on shapes.
std::vector<Departure> departures_of(const Options& options, const Imported* model) try {
  std::vector<Departure> found;
  if (options.framework() == Framework::onnx)
    found = vendor_departures(options.model, model != nullptr ? &model->graph : nullptr);
  if (model != nullptr) found.insert(found.end(), model->departures.begin(), model->departures.end());
  return found;
} catch (const Error& error) {
  log::info("the model cannot be searched: {}", error.headline());
  return {};
}

void keep_gravest(const std::vector<Departure>& departures, std::optional<Departure>& gravest) {
  for (const Departure& found : departures) {
    if (!gravest || (found.changes_result && !gravest->changes_result)) gravest = found;
  }
}

// The vendor's parser makes up nodes of its own, so it has the last word on an output that we cannot find.
Source open_for_study(const Options& options, Study& study) {
  ModelFiles files = options.model_files();
  try {
    return options.open(files);
  } catch (const Error& error) {
    if (error.code() != Code::unknown_name && error.code() != Code::bad_parameter) throw;
    study.obstacle = error.what();
  }
  files.outputs.clear();
  return options.open(files);
}

// What one gear shows, or a model without any.
struct Findings {
  std::optional<Imported> model;
  std::vector<Departure> departures;
  Protection protection;
};

// Passes use a graph up, but importing again costs little, since weights stay in their files.
std::vector<Findings> study_gears(const Options& options, const Source& source) {
  const auto shapes = options.fixed_shapes();
  // No one graph stands for a model with gears or ranges, so none is kept for AIR or a refit.
  const bool keeps_model = options.gears.values.empty() && !options.has_ranges;
  std::vector<Findings> gears(shapes.size());
  parallel_for(std::ssize(shapes), [&](int64_t gear, int) {
    Findings& found = gears[gear];
    Imported model = source(shapes[gear]);
    const Allowance allowance([&] { return model.files; });
    found.departures = departures_of(options, &model);
    if (protects(options)) {
      Graph graph = keeps_model ? source(shapes[gear]).graph : std::move(model.graph);
      const PassContext context = options.pass_context(/*read_all_weights=*/true);
      found.protection = protection_of(simplified(std::move(graph), context), context);
    }
    if (keeps_model) found.model = std::move(model);
  });
  return gears;
}

void add_findings(Findings found, Study& study) {
  study.protection.add(found.protection);
  keep_gravest(found.departures, study.departure);
  study.model = std::move(found.model);
  if (study.model && study.obstacle.empty()) study.obstacle = om::air_obstacle(study.model->graph);
}

}  // namespace

void Protection::add(const Protection& more) {
  add_missing(nodes, more.nodes);
  add_missing(causes, more.causes, &KeptWide::node);
}

Study study_model(const Options& options, Messages& messages) {
  Study study;
  const Argument* obstacle = options.needs_vendor_parser();
  if (obstacle != nullptr) study.obstacle = obstacle->word() + " needs the vendor's parser";
  if (!options.arguments.has("framework") || options.mode() != "0") return study;

  try {
    for (Findings& found : study_gears(options, open_for_study(options, study)))
      add_findings(std::move(found), study);
    return study;
  } catch (const std::exception&) {
    const Error error = current_error();
    if (vendor_would_refuse_too(options, error)) throw;
    study.obstacle = "omforge cannot read this model";
    messages.warn("{}, so it was handed over unchecked: {}", study.obstacle, error.headline());
  }
  keep_gravest(departures_of(options, nullptr), study.departure);
  return study;
}

AirModel write_air_model(const Options& options, const std::filesystem::path& path) {
  const PassContext context = options.pass_context(/*read_all_weights=*/true);
  Imported model = options.open(options.model_files())(options.input_shapes);
  refuse_to_replace(model.files, path);
  const Allowance allowance([&] { return model.files; });
  Graph graph = simplified(std::move(model.graph), context);
  om::restore_output_names(graph);
  // So that the nodes to protect get the names that they have in the file.
  const std::vector<std::string> names = unique_names(graph);
  auto name = names.begin();
  for (Node& node : graph) node.name = *name++;
  AirModel air{om::write_air(path, graph, options.input_format).interface};
  if (!protects(options)) return air;
  air.protection = protection_of(std::move(graph), context);
  return air;
}

}  // namespace omforge
