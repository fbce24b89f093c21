#include "om/facts.h"

#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "om/inspect.h"
#include "om/members.h"
#include "om/notes.h"
#include "om/raw_fields.h"
#include "om/views.h"
#include "om/weight_files.h"
#include "support/text.h"

namespace omforge::om {
namespace {

using Bytes = std::string_view;

// The attributes that are read of every op.
constexpr Bytes no_task = "_no_task";
constexpr Bytes is_group = "_is_compiled_fusion_op";
constexpr Bytes member_types = "_datadump_original_op_types";

std::string task_name(const pb::TaskDef& task) {
  switch (launch_of(task).engine) {
    case Engine::ai_core: return "ai_core_kernel";
    case Engine::builtin: return "builtin_kernel";
    case Engine::custom_aicpu: return "custom_aicpu_kernel";
    case Engine::none: break;
  }
  if (task.kernel().context().kernel_type() == refusal_kernel_type) return "refusal";
  switch (TaskType{task.type()}) {
    case TaskType::event_record: return "event_record";
    case TaskType::event_wait: return "event_wait";
    case TaskType::fusion_start: return "fusion_start";
    case TaskType::fusion_end: return "fusion_end";
    case TaskType::end_of_graph: return "end_of_graph";
    case TaskType::cache: return "cache";
    case TaskType::cache_barrier: return "cache_barrier";
    case TaskType::refusal: return "refusal";
    default: return fmt::format("type_{}", task.type());
  }
}

int64_t count_records(const Container& container, Partition store) {
  int64_t count = 0;
  for (size_t model = 0; model < container.models().size(); ++model) {
    count += std::ssize(read_kernel_store(container.partition(store, model)));
  }
  return count;
}

// The stores count too, because in a file with several models the first may have no tasks.
DeviceCode device_code_of(const Facts& facts) {
  if (facts.ai_core_kernels > 0 || facts.tasks.contains("ai_core_kernel")) {
    return {"vendor", "AI Core kernels by the vendor's compiler"};
  }
  if (facts.aicpu_libraries > 0) return {"aicpu", "custom AI CPU kernels"};
  if (facts.tasks.contains("builtin_kernel")) return {"vendor", "calls to the runtime's built-in kernels"};
  return {"none", "none"};
}

bool is_launch(const pb::OpDef& op) {
  constexpr std::string_view idle[] = {"Const", "Constant", "NetOutput", "Send", "Recv", program_op_type};
  if (is_input(op) || is_file_constant(op.type())) return false;
  if (std::ranges::count(idle, op.type()) > 0 || attr(op.attr(), no_task).b()) return false;
  return !is_view(op) || op.input_i().empty() || op.output_i().empty() || op.input_i(0) != op.output_i(0);
}

bool is_conversion(std::string_view type) { return type == "Cast" || type == "TransData"; }

Figures figures_of(const pb::ModelDef& model) {
  Figures figures;
  for (const pb::GraphDef& graph : model.graph()) {
    for (const pb::OpDef& op : graph.op()) {
      if (!is_launch(op)) continue;
      ++figures.launches;
      figures.groups += attr(op.attr(), is_group).b() ? 1 : 0;
      const auto& types = attr(op.attr(), member_types).list().s();
      const bool is_ours = has_attr(op.attr(), members_attr);
      figures.conversions +=
          is_ours ? std::ranges::count_if(types, is_conversion) : int64_t{is_conversion(op.type())};
    }
  }
  return figures;
}

Bytes text_field(Bytes message, uint32_t number) {
  protozero::pbf_reader in(message.data(), message.size());
  if (!in.next(number, protozero::pbf_wire_type::length_delimited)) return {};
  const protozero::data_view view = in.get_view();
  return {view.data(), view.size()};
}

// Whether a nested field of an op is one that nothing above looks at, except at the model's edges.
bool is_needless(uint32_t number, Bytes bytes) {
  using pb::OpDef;
  if (number != OpDef::kAttrFieldNumber) {
    return number != OpDef::kTypeFieldNumber && number != OpDef::kInputIFieldNumber &&
           number != OpDef::kOutputIFieldNumber;
  }
  constexpr Bytes needed[] = {no_task, is_group, member_types, members_attr};
  const Bytes key = text_field(bytes, pb::AttrEntry::kKeyFieldNumber);
  return !key.starts_with('\0') && std::ranges::count(needed, key) == 0;  // a compressed key starts so
}

std::string abridged_graph(Bytes graph, bool is_root) {
  constexpr Bytes edges[] = {"Data", "AippData", "RefData", "Case", "NetOutput"};
  std::string out;
  std::string op;
  copy_fields(graph, out, [&](uint32_t number, Bytes bytes) {
    if (number != pb::GraphDef::kOpFieldNumber) return false;
    if (is_root && std::ranges::count(edges, text_field(bytes, pb::OpDef::kTypeFieldNumber)) > 0)
      return false;
    op.clear();
    copy_fields(bytes, op, is_needless);
    protozero::pbf_writer(out).add_bytes(number, op);
    return true;
  });
  return out;
}

// Flow attributes may be on any tensor, and damage is for the full parser to word.
std::optional<std::string> abridged_model(Bytes model) try {
  if (memmem(model.data(), model.size(), flow_mark.data(), flow_mark.size()) != nullptr) return std::nullopt;
  std::string out;
  int graphs = 0;
  copy_fields(model, out, [&](uint32_t number, Bytes graph) {
    if (number != pb::ModelDef::kGraphFieldNumber) return false;
    protozero::pbf_writer(out).add_bytes(number, abridged_graph(graph, /*is_root=*/graphs++ == 0));
    return true;
  });
  return out;
} catch (const protozero::exception&) {
  return std::nullopt;
}

}  // namespace

ModelFile open_to_inspect(const std::filesystem::path& path) { return ModelFile::open(path, abridged_model); }

Facts facts_about(const ModelFile& file) {
  const Container& container = file.container();
  const Attrs& attrs = file.def().attr();
  const std::string_view records = container.partition(Partition::inout_info);
  Facts facts = {.header = container.header(),
                 .file_size = std::ssize(container.file()->bytes()),
                 .models = container.models(),
                 .name = file.def().name(),
                 .chip = attr(attrs, "soc_version").s(),
                 .compiler_version = attr(attrs, "atc_version").s(),
                 .command = std::string(trim(attr(attrs, "atc_cmdline").s())),
                 .refit_command = attr(attrs, refit_command_attr).s(),
                 .interface = records.empty() ? interface_of(file.def()) : read_inout_info(records),
                 .memory_size = attr(attrs, "memory_size").i(),
                 .zero_copy_size = attr(attrs, "zero_copy_memory_size").i(),
                 .weight_size = attr(attrs, "weight_size").i(),
                 .ai_core_kernels = count_records(container, Partition::kernels),
                 .aicpu_libraries = count_records(container, Partition::aicpu_kernels),
                 .figures = figures_of(file.def()),
                 .flows = flow_records(file.def()),
                 .memory_bound = attr(attrs, notes::memory_bound).i()};
  for (size_t model = 1; model < facts.models.size(); ++model) {
    const int64_t more = std::ssize(container.partition(Partition::weights, model));
    facts.weight_size = std::min(facts.weight_size, INT64_MAX - more) + more;  // the file may state anything
  }
  for (const pb::GraphDef& graph : file.def().graph()) {
    for (const pb::OpDef& op : graph.op()) ++facts.operators[op.type()];
  }
  for (const pb::TaskDef& task : file.tasks().task()) ++facts.tasks[task_name(task)];
  facts.device_code = device_code_of(facts);
  return facts;
}

}  // namespace omforge::om
