#include "import/tensorflow/import.h"

#include "import/framework.h"
#include "import/tensorflow/channels.h"
#include "import/tensorflow/dropout.h"
#include "import/tensorflow/ports.h"
#include "support/mapped_file.h"

namespace omforge {
namespace tensorflow {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_unfrozen(const fs::path& path, std::string_view kind, std::string_view fix) {
  throw Error(
      Code::unloadable_model,
      fmt::format("\"{}\" is {}, not a frozen graph: its weights are in other files", path.string(), kind),
      std::string(fix));
}

constexpr std::string_view how_to_freeze_saved_model =
    "freeze it in Python, and convert frozen.pb: "
    "from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2 as "
    "freeze; "
    "model = tf.saved_model.load(FOLDER); "
    "tf.io.write_graph(freeze(model.signatures['serving_default']).graph, '.', 'frozen.pb', as_text=False)";

// Whether a message starts with a description, which lists operators where a node would name its type.
bool is_meta_graph(Bytes bytes) try {
  Fields in(bytes);
  return in.next() && in.number() == 1 && find_field(in.bytes(), 2).value_or("").starts_with('\n');
} catch (const Error&) {
  return false;
}

// Version 1, and then a MetaGraph.
bool is_saved_model(Bytes bytes) try {
  return bytes.starts_with("\x08\x01\x12") && is_meta_graph(*find_field(bytes, 2));
} catch (const Error&) {
  return false;
}

Model read_model(const fs::path& path) {
  const auto file = MappedFile::open(path);
  read_ahead(file);
  if (is_saved_model(file->bytes())) refuse_unfrozen(path, "part of a SavedModel", how_to_freeze_saved_model);
  if (is_meta_graph(file->bytes())) refuse_unfrozen(path, "part of a checkpoint", how_to_freeze);
  Model model;
  loading(path, file->bytes(), Framework::tensorflow, [&](Bytes bytes) {
    std::shared_ptr<const void> owner = file;
    if (is_text(bytes)) {
      const auto encoded = std::make_shared<const std::string>(encode_text(bytes));
      bytes = *encoded;
      owner = encoded;
    }
    model = parse_model(bytes);
    model.owner = std::move(owner);
    disarm_dropout(model.graph);
    for (auto& [name, function] : model.functions) disarm_dropout(function);
    if (model.graph.nodes.empty()) fail(Code::empty_graph, "its graph has no nodes");
  });
  return model;
}

Imported import_graph(const Model& model, const std::vector<Edge>& chosen,
                      std::span<const InputShape> shapes) {
  const std::vector<Edge> results = chosen.empty() ? final_nodes(model.graph, shapes) : chosen;
  Context context{model};
  Target target;
  Scope scope(context, target, results);
  add_inputs(scope, results, shapes);
  scope.import_all(results);

  Values outputs;
  for (const Edge result : results) {
    const NodeDef& def = model.graph[result];
    const Values& all = scope.outputs(result.node);
    support(!gives_complex(def), "the output \"{}\" is complex", def.name);
    if (result.index >= std::ssize(all) && !chosen.empty()) {
      throw Error(Code::bad_parameter,
                  fmt::format("in --out_nodes, \"{}:{}\" is none of the {} output(s) of that node", def.name,
                              result.index, all.size()),
                  fmt::format("count from 0, as in \"{}:0\"", def.name));
    }
    for (Edge edge = result; edge.index < (chosen.empty() ? std::ssize(all) : result.index + 1);
         ++edge.index) {
      outputs.push_back(scope.value(edge));
      target.graph().output_names.push_back({.node = std::string(def.name), .index = edge.index});
    }
  }
  if (outputs.empty())
    throw Error(Code::empty_graph, "the graph has no outputs", "name them with --out_nodes");
  Graph graph = target.finish(outputs);
  keep_channels_first(graph);
  return {.graph = std::move(graph), .warnings = std::move(context.warnings)};
}

}  // namespace
}  // namespace tensorflow

void refuse_saved_model(const std::filesystem::path& path) {
  if (std::error_code ignored; std::filesystem::exists(path / "saved_model.pb", ignored))
    tensorflow::refuse_unfrozen(path, "a SavedModel", tensorflow::how_to_freeze_saved_model);
}

Source open_tensorflow(const std::filesystem::path& path, std::span<const std::string> outputs) {
  const auto model = std::make_shared<const tensorflow::Model>(tensorflow::read_model(path));
  return [=, chosen = tensorflow::named_outputs(model->graph, outputs)](std::span<const InputShape> shapes) {
    Imported imported = tensorflow::import_graph(*model, chosen, shapes);
    imported.files = {path};
    return imported;
  };
}

}  // namespace omforge
