// Makes .om files for the tests of the reading side: small ones by hand, and altered copies of real ones.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "core/base.h"
#include "om/model_file.h"
#include "om/records.h"
#include "support/error.h"
#include "support/output_file.h"
#include "test_support.h"

namespace omforge::om {

inline std::string kernel_store(std::span<const KernelRecord> kernels) {
  std::string store;
  for (const KernelRecord& kernel : kernels) store += kernel_head(kernel).append(kernel.binary);
  return store;
}

inline std::filesystem::path vendor_file(std::string_view name) {
  return test_data().value() / "vendor-om" / name;
}

inline std::vector<std::filesystem::path> vendor_files() {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(vendor_file(""))) {
    if (entry.path().extension() == ".om") files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

// Opens bytes as a Container or a ModelFile. The mapping outlives the file.
template <class File>
File open_bytes(std::string_view bytes) {
  const ScratchFolder folder;
  write_file(folder.path() / "model.om", bytes);
  return File::open(folder.path() / "model.om");
}

inline std::string container_bytes(const std::map<Partition, std::string>& payloads) {
  std::vector<std::pair<Partition, int64_t>> sizes;
  std::string body;
  for (const auto& [type, payload] : payloads) {
    if (!payload.empty()) sizes.emplace_back(type, std::ssize(payload));
    body += payload;
  }
  return container_head("model", sizes) + body;
}

inline pb::AttrDef& set_attr(Attrs* attrs, std::string_view key) {
  for (pb::AttrEntry& entry : *attrs) {
    if (entry.key() == key) return *entry.mutable_value();
  }
  attrs->Add()->set_key(std::string(key));
  return *attrs->rbegin()->mutable_value();
}

// A file's contents, open to change. Ops that it adds work on vectors of float32.
struct Draft {
  static constexpr int64_t arena_size = 8192;
  static constexpr int64_t zero_copy_start = 6144;

  pb::ModelDef def;
  pb::ModelTaskDef tasks;
  std::map<Partition, std::string> payloads;

  // An empty graph, in a file without device code.
  Draft() {
    def.add_graph();
    model_attr("memory_size").set_i(arena_size);
    model_attr("zero_copy_memory_size").set_i(arena_size - zero_copy_start);
    model_attr("weight_size").set_i(2048);
    model_attr("stream_num").set_i(1);
    payloads[Partition::weights].resize(2048);
    tasks.add_task()->set_type(65535);
  }

  explicit Draft(const ModelFile& file) : def(file.def()), tasks(file.tasks()) {
    for (const PartitionEntry& entry : file.container().models().front()) {
      payloads[entry.type] = file.container().partition(entry.type);
    }
  }

  std::string bytes() {
    payloads[Partition::model_def] = def.SerializeAsString();
    payloads[Partition::tasks] = tasks.SerializeAsString();
    return container_bytes(payloads);
  }

  ModelFile open() { return open_bytes<ModelFile>(bytes()); }

  pb::AttrDef& model_attr(std::string_view key) { return set_attr(def.mutable_attr(), key); }
  auto& ops() { return *def.mutable_graph(0)->mutable_op(); }

  pb::OpDef& op(std::string_view name) {
    const auto found =
        std::find_if(ops().rbegin(), ops().rend(), [&](auto& op) { return op.name() == name; });
    ensure(found != ops().rend(), "the test names an op that it has not made");
    return *found;
  }

  // An op with no output, which reads the first outputs of the named ops.
  pb::OpDef& add(const std::string& type, const std::string& name, const std::vector<std::string>& inputs) {
    pb::OpDef made;
    made.set_type(type);
    made.set_name(name);
    made.set_id(ops().size());
    for (const std::string& input : inputs) {
      const pb::OpDef& producer = op(input);
      const bool constant = producer.type() == "Const";
      const pb::TensorDescriptor& tensor = *made.add_input_desc() = producer.output_desc(0);
      made.add_input(input + ":0");
      made.add_src_name(input);
      made.add_src_index(0);
      made.add_is_input_const(constant);
      made.add_input_i(constant ? tensor.data_offset() : producer.output_i(0));
    }
    return *ops().Add() = made;
  }

  pb::OpDef& add(const std::string& type, const std::string& name, const std::vector<std::string>& inputs,
                 int64_t offset, int64_t length = 100) {
    pb::OpDef& made = add(type, name, inputs);
    add_output(made, offset, length);
    return made;
  }

  static void add_output(pb::OpDef& op, int64_t offset, int64_t length = 100) {
    pb::TensorDescriptor& tensor = *op.add_output_desc();
    tensor.set_dtype(pb::DT_FLOAT);
    tensor.set_layout("ND");
    tensor.mutable_shape()->add_dim(length);
    tensor.set_size(round_up(length * 4, 32) + 32);
    op.add_output_i(offset);
  }

  pb::OpDef& add_input(const std::string& name, int64_t offset) {
    pb::OpDef& made = add("Data", name, {}, offset);
    *made.add_input_desc() = made.output_desc(0);
    made.mutable_input_desc(0)->set_size(400);
    return made;
  }

  void add_constant(const std::string& name, int64_t offset, int64_t length = 100) {
    pb::OpDef& made = add("Const", name, {}, 0, length);
    made.mutable_output_desc(0)->set_data_offset(offset);
    made.mutable_output_desc(0)->set_weight_size(length * 4);
    *set_attr(made.mutable_attr(), "value").mutable_t()->mutable_desc() = made.output_desc(0);
  }

  // Moves an output, and tells its consumers, so that only the plan is at fault.
  void move_output(const std::string& name, int64_t offset) {
    op(name).set_output_i(0, offset);
    for (pb::OpDef& consumer : ops()) {
      int position = 0;
      for (const std::string& input : consumer.input()) {
        if (input == name + ":0") consumer.set_input_i(position, offset);
        if (!input.empty()) ++position;
      }
    }
  }
};

// x -> a -> b -> c -> y, where y reads a too, and b reads the constant w.
inline Draft sound_draft() {
  Draft draft;
  draft.add_input("x", Draft::zero_copy_start);
  draft.add_constant("w", 512);
  draft.add("Relu", "a", {"x"}, 0);
  draft.add("Mul", "b", {"a", "w"}, 512);
  draft.add("Relu", "c", {"b"}, 1024);
  draft.add("Add", "y", {"a", "c"}, Draft::zero_copy_start + 512);
  draft.add("NetOutput", "out", {"y"});
  return draft;
}

}  // namespace omforge::om
