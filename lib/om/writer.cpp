#include "om/writer.h"

#include <deque>

#include "core/launch.h"
#include "om/container.h"
#include "om/encode.h"
#include "om/maker.h"
#include "om/model_name.h"
#include "om/notes.h"
#include "om/queries.h"
#include "om/stream.h"
#include "om/weight_files.h"
#include "ops/lowering.h"
#include "support/error.h"
#include "support/log.h"
#include "task.pb.h"

namespace omforge::om {
namespace {

std::string launch_args(std::string_view own_bytes, size_t address_count) {
  std::string args = std::string(sizeof(LaunchHead) + 8 * address_count, '\0').append(own_bytes);
  store(args.data(), LaunchHead{static_cast<uint32_t>(args.size()), static_cast<uint32_t>(address_count)});
  return args;
}

pb::TaskDef& add_task(pb::ModelTaskDef& list, TaskType type) {
  pb::TaskDef& task = *list.add_task();
  task.set_type(static_cast<uint32_t>(type));
  return task;
}

// Which of the runtime's loaders reads a task list.
enum class Reader { whole_model, single_op, fixed_part, varying_part };

// Only a whole model fails to load for a task of unknown type. The loader of single operators skips that, but
// not an unknown kernel. A fixed part is loaded as a whole model only if it has two tasks. Where shapes vary,
// a kernel's type is not looked at, but its op must exist.
std::string refusal(Reader reader) {
  pb::ModelTaskDef list;
  add_task(list, TaskType::refusal);
  if (reader != Reader::whole_model) {
    pb::KernelDef& kernel = *add_task(list, TaskType::kernel).mutable_kernel();
    kernel.mutable_context()->set_kernel_type(refusal_kernel_type);
    kernel.mutable_context()->set_op_index(reader == Reader::varying_part ? UINT32_MAX : 0);
    kernel.set_args(std::string(8, '\0'));
    kernel.set_args_size(kernel.args().size());
  }
  return list.SerializeAsString();
}

std::string task_list(const DeviceCode& code, const GraphDef& graph, const MemoryPlan& plan) {
  pb::ModelTaskDef list;
  const size_t address_count = graph.program_address_count;
  for (const std::string& launch : code.launches) {
    pb::KernelDef& kernel = *add_task(list, TaskType::kernel).mutable_kernel();
    kernel.mutable_context()->set_kernel_type(custom_aicpu_kernel_type);
    kernel.mutable_context()->set_op_index(graph.program_op_id);
    kernel.set_block_dim(1);
    kernel.set_args(launch_args(launch, address_count));
    kernel.set_args_size(kernel.args().size());
    kernel.set_so_name(code.op.library_name);
    kernel.set_kernel_name(code.entry);
  }
  add_task(list, TaskType::end_of_graph);
  list.set_memory_size(plan.memory_size);
  list.set_weight_size(plan.weight_size());
  return list.SerializeAsString();
}

std::string model_attrs(const ModelInfo& model, const MemoryPlan& plan, const Interface& interface,
                        const Ints& partition_sizes) {
  constexpr int64_t base_address = 0x80000000;  // pretended; the loader rebases
  std::string def;
  Writer message(def);
  AttrWriter attrs(message, pb::ModelDef::kAttrFieldNumber);
  attrs.integer("memory_size", plan.memory_size);
  attrs.integer("zero_copy_memory_size", plan.memory_size - plan.arena_size);
  attrs.integer("weight_size", plan.weight_size());
  attrs.integer("stream_num", 1);
  attrs.integer("event_num", 0);
  attrs.integer("label_num", 0);
  attrs.integer("task_gen_base_addr", base_address);
  attrs.integer("task_gen_weight_addr", base_address + plan.memory_size);
  attrs.integer("task_gen_variable_addr", int64_t{1} << 37);
  Strings output_names;
  for (const PortRecord& output : interface.outputs) output_names.push_back(output.name);
  attrs.texts("attr_model_out_nodes_name", output_names);
  attrs.text("soc_version", model.soc_version);
  attrs.text("target_type", "MINI");
  attrs.text("framework_type", model.framework);
  attrs.text("atc_version", std::string(maker_prefix) + OMFORGE_VERSION);
  attrs.text("atc_cmdline", model.command);
  attrs.integers("om_info_list", partition_sizes);
  return def;
}

// What comes before the bytes of a message's field.
std::string field_head(int field, size_t size) {
  std::string head;
  protozero::add_varint_to_buffer(&head,
                                  protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&head, size);
  return head;
}

// Bytes that follow each other in the file. The large ones stay where they are.
class Rope {
 public:
  Rope() = default;
  Rope(Rope&&) = default;  // a copy would point into the original
  void add(std::string_view bytes) {
    parts_.push_back(bytes);
    size_ += std::ssize(bytes);
  }
  void keep(std::string bytes) { add(kept_.emplace_back(std::move(bytes))); }

  const std::vector<std::string_view>& parts() const { return parts_; }
  int64_t size() const { return size_; }

 private:
  std::list<std::string> kept_;
  std::vector<std::string_view> parts_;
  int64_t size_ = 0;
};

void put_model_def(Rope& def, std::string_view name, const Strings& graphs) {
  std::string head;
  Writer message(head);
  put(message, pb::ModelDef::kNameFieldNumber, name);
  message.add_uint32(pb::ModelDef::kVersionFieldNumber, 2);
  def.keep(head);
  for (const std::string& graph : graphs) {
    def.keep(field_head(pb::ModelDef::kGraphFieldNumber, graph.size()));
    def.add(graph);
  }
}

// One model's partitions. The weights are still recipes in the graph.
struct Payloads {
  const Graph* graph;  // null for a model without weights
  const MemoryPlan& plan;
  const DeviceCode* code = nullptr;
  Rope ports, def, library, tasks;

  std::string table() const {
    std::vector<std::pair<Partition, int64_t>> sizes{
        {Partition::inout_info, ports.size()},
        {Partition::model_def, def.size()},
        {Partition::weights, graph != nullptr ? plan.weight_size() : 0},
        {Partition::aicpu_kernels, library.size()},
        {Partition::tasks, tasks.size()}};
    std::erase_if(sizes, [](const auto& partition) { return partition.second == 0; });
    return partition_table(sizes);
  }
};

// Gives the file's size, or nothing after a veto.
std::optional<int64_t> write_models(
    const std::filesystem::path& path, const ModelInfo& info, std::span<const Payloads> models, bool dynamic,
    const WeightCheck& accept, const std::function<void()>& before_commit = [] {}) {
  std::string header = container_header(info.name, 0);
  std::deque<std::string> tables;
  std::vector<Piece> pieces;
  int64_t size = 0;
  const auto append = [&](std::string_view bytes) {
    pieces.push_back(Piece::of(size, bytes));
    size += std::ssize(bytes);
  };
  append(header);
  for (const Payloads& model : models) {
    append(tables.emplace_back(model.table()));
    for (const Rope* rope : {&model.ports, &model.def}) std::ranges::for_each(rope->parts(), append);
    if (model.graph == nullptr) continue;
    for_each_node(*model.graph, [&](const Node& node) {
      if (!node.weight || node.weight->size() == 0 || is_external(model.plan, *node.output())) return;
      const int64_t offset = size + model.plan.offset(*node.output());
      if (offset > pieces.back().offset)
        pieces.push_back({offset, *node.weight});  // else an equal one is there
    });
    if (model.code != nullptr)
      pieces.push_back(Piece::of(size + model.code->op.program.begin, model.code->program->bytes()));
    size += model.plan.weight_size();
    for (const Rope* rope : {&model.library, &model.tasks}) std::ranges::for_each(rope->parts(), append);
  }
  header = container_header(info.name, size - std::ssize(header), models.size(), dynamic);
  pieces.front() = Piece::of(0, header);

  return log::stage("write", [&]() -> std::optional<int64_t> {
    OutputFile file(path, size, info.spare != nullptr ? info.spare->take() : Descriptor());
    stream(file, size, pieces);
    if (!std::ranges::all_of(pieces, [&](const Piece& piece) { return accept(piece.weight, piece.peak); }))
      return {};
    before_commit();
    file.commit();
    return size;
  });
}

}  // namespace

std::string model_def(std::string_view name, const Strings& graphs) {
  Rope def;
  put_model_def(def, name, graphs);
  std::string bytes;
  bytes.reserve(def.size());
  for (const std::string_view part : def.parts()) bytes += part;
  return bytes;
}

void write_uncompiled(const std::filesystem::path& path, const Graph& graph, Format input_format) {
  int64_t weights = 0;
  for_each_node(graph, [&](const Node& node) { weights += node.weight ? node.weight->byte_size() : 0; });
  if (weights > INT32_MAX - (64 << 20)) {
    throw Error(Code::unsupported_option,
                "an uncompiled model holds at most 2 GiB, and this one's weights are more",
                "leave out --save_original_model");
  }
  const std::string name = model_name_of(path);
  const std::string def = model_def(name, encode_graph(graph, {name, input_format}).graphs);
  const std::pair<Partition, int64_t> only{Partition::model_def, def.size()};
  write_file(path, container_head(name, {&only, 1}) + def);
}

std::optional<Written> write_om(const std::filesystem::path& path, const Graph& graph, const MemoryPlan& plan,
                                const ModelInfo& model, const DeviceCode* code, const WeightCheck& accept) {
  const WeightFiles files(graph, plan, path);
  for (const auto& [offset, place] : files.places()) {
    if (!accept(place.weight, place.peak)) return std::nullopt;
  }
  const GraphDef encoded = log::stage("encode", [&] {
    return encode_graph(graph, {.name = model.name + "_0",
                                .input_format = model.input_format,
                                .plan = &plan,
                                .program_op = code != nullptr ? &code->op : nullptr,
                                .weight_files = &files});
  });
  const Interface interface{encoded.interface.inputs, encoded.interface.outputs, model.gears};
  Payloads only{&graph, plan, code};
  only.ports.keep(inout_info(interface.inputs, interface.outputs, model.gears));
  if (code != nullptr) {
    only.library.keep(kernel_head({encoded.program_op_name, code->library}));
    only.library.add(code->library);
  }
  only.tasks.keep(code != nullptr
                      ? task_list(*code, encoded, plan)
                      : refusal(model.single_op.empty() ? Reader::whole_model : Reader::single_op));
  put_model_def(only.def, model.name, encoded.graphs);
  only.def.add(model.single_op);
  only.def.keep(model_attrs(model, plan, interface,
                            {plan.weight_size(), 0, only.library.size(), only.tasks.size(), 0}));
  std::vector<std::filesystem::path> beside;
  const auto size =
      write_models(path, model, {&only, 1}, /*dynamic=*/false, accept, [&] { beside = files.write(); });
  return size ? std::optional(Written{interface, *size, beside}) : std::nullopt;
}

std::optional<Written> write_parts(const std::filesystem::path& path, std::span<const Part> parts,
                                   const ModelInfo& model, std::optional<int64_t> memory_bound,
                                   const WeightCheck& accept) {
  std::vector<GraphDef> encoded;
  for (const Part& part : parts) {
    encoded.push_back(encode_graph(*part.graph, {.name = part.name,
                                                 .input_format = model.input_format,
                                                 .plan = &part.plan,
                                                 .varies = !part.fixed,
                                                 .is_part = !encoded.empty()}));
    if (encoded.size() > 1)
      std::ranges::copy(encoded.back().graphs, std::back_inserter(encoded.front().graphs));
  }
  std::vector<Payloads> models;
  models.reserve(parts.size());
  for (const Part& part : parts) {
    const bool is_root = models.empty();
    const GraphDef& own = encoded[models.size()];
    const bool only_calls = is_root && parts.size() > 1;  // so it holds the whole tree, and no more
    Payloads& payloads = models.emplace_back(Payloads{only_calls ? nullptr : part.graph, part.plan});
    if (!only_calls) payloads.tasks.keep(refusal(part.fixed ? Reader::fixed_part : Reader::varying_part));
    const MemoryPlan shown{.arena_size = part.plan.arena_size,
                           .memory_size = part.plan.memory_size,
                           .weights_end = only_calls ? -block_alignment : part.plan.weights_end};
    put_model_def(payloads.def, is_root ? model.name : part.name, own.graphs);
    payloads.def.keep(
        model_attrs(model, shown, own.interface, {shown.weight_size(), 0, 0, payloads.tasks.size(), 0}));
  }
  const Interface& interface = encoded.front().interface;
  models.front().ports.keep(inout_info(interface.inputs, interface.outputs));
  if (memory_bound) {
    std::string attr;
    Writer def(attr);
    AttrWriter(def, pb::ModelDef::kAttrFieldNumber).integer(notes::memory_bound, *memory_bound);
    models.front().def.keep(attr);
  }
  const auto size = write_models(path, model, models, /*dynamic=*/true, accept);
  return size ? std::optional(Written{interface, *size}) : std::nullopt;
}

}  // namespace omforge::om
