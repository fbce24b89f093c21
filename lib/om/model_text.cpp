#include "om/model_text.h"

#include "om/message_json.h"
#include "om/outline.h"
#include "om/writer.h"
#include "support/error.h"
#include "support/text.h"

namespace omforge::om {
namespace {

constexpr std::string_view dropped_fields[] = {
    "output",      "data_offset", "data", "workspace", "workspace_bytes",
    "memory_size", "weight_size", "size", "bt"};

// What is left of attribute compression once it is undone.
constexpr std::string_view dictionary[] = {"om_compress_version", "attr_name_enum", "attr_value_enum",
                                           "attrs_use_string_value"};

// The attribute "fm" has an OpDef for each op, which says in which fused group it is.
void name_groups(pb::ModelDef& model) {
  const auto& records = attr(model.attr(), "fm").list().bt();
  auto record = records.begin();
  for (pb::GraphDef& graph : *model.mutable_graph()) {
    for (pb::OpDef& op : *graph.mutable_op()) {
      pb::OpDef fused;
      if (record == records.end() || record->empty() || !fused.ParseFromString(*record)) return;
      ++record;
      const auto scope = static_cast<uint32_t>(attr(fused.attr(), "fusion_scope").i());
      if (scope == 0) continue;
      const uint32_t in_l1 = scope >> 16;
      pb::AttrEntry& entry = *op.add_attr();
      entry.set_key("group_op_name");
      entry.mutable_value()->set_s(fmt::format("group_op_{}_{}_{}", in_l1 != 0 ? "l1" : "ub",
                                               in_l1 != 0 ? in_l1 : scope, op.stream_id()));
    }
  }
}

void model_json(pb::ModelDef& model, const TextSink& sink) {
  name_groups(model);
  Attrs& attrs = *model.mutable_attr();
  const auto in_dictionary = [](const pb::AttrEntry& entry) {
    return std::ranges::count(dictionary, entry.key()) > 0;
  };
  attrs.erase(std::remove_if(attrs.begin(), attrs.end(), in_dictionary), attrs.end());
  message_json(model, {.dropped = dropped_fields}, sink);
}

}  // namespace

void om_json(const std::filesystem::path& path, const TextSink& sink) {
  const ModelFile file = ModelFile::open(path);
  // Nobody else sees it, and a copy would be large. What the ops share stays as it is.
  model_json(const_cast<pb::ModelDef&>(file.def()), sink);
}

void dump_json(const std::filesystem::path& path, const TextSink& sink) {
  const auto file = MappedFile::open(path);
  pb::ModelDef model;
  try {
    parse_text(file->bytes(), model);
    if (model.graph().empty()) fail(Code::unloadable_model, "it holds no graph");
  } catch (const Error& error) {
    throw Error(Code::unloadable_model, fmt::format("cannot load \"{}\": {}", path.string(), error.what()),
                "give one of the ge_proto_*.txt files that a conversion writes when DUMP_GE_GRAPH is set");
  }
  model_json(model, sink);
}

void graph_json(const Graph& graph, const std::string& name, Format input_format, const TextSink& sink) {
  const GraphDef encoded =
      encode_graph(graph, {.name = name, .input_format = input_format, .omit_data = true});
  pb::ModelDef model;
  parse_binary(model_def(name, encoded.graphs), model);
  message_json(model, {.enum_names = false}, sink);
}

std::string model_info(const std::filesystem::path& path) {
  const Attrs attrs = read_outline(path).attrs;
  const Container container = Container::open(path);
  const auto text = [&](std::string_view key) { return printable(attr(attrs, key).s()); };
  const auto number = [&](std::string_view key) { return has_attr(attrs, key) ? attr(attrs, key).i() : -1; };
  const auto size = [&](Partition part) { return container.partition(part).size(); };
  using enum Partition;
  return fmt::format(
      "============ Display Model Info start ============\n"
      "Original Atc command line: {}\n"
      "system   info: atc_version[{}], soc_version[{}], framework_type[{}].\n"
      "resource info: memory_size[{} B], weight_size[{} B], stream_num[{}], event_num[{}].\n"
      "om       info: modeldef_size[{} B], weight_data_size[{} B], tbe_kernels_size[{} B], "
      "cust_aicpu_kernel_store_size[{} B], task_info_size[{} B], so_store_size[{} B].\n"
      "============ Display Model Info end   ============\n",
      text("atc_cmdline"), text("atc_version"), text("soc_version"), text("framework_type"),
      number("memory_size"), number("weight_size"), number("stream_num"), number("event_num"),
      size(model_def), size(weights), size(kernels), size(aicpu_kernels), size(tasks), size(host_libraries));
}

}  // namespace omforge::om
