// An .om file of any maker, with its graph and tasks parsed. The weights stay in the mapped file.
#pragma once

#include <google/protobuf/arena.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "ge.pb.h"
#include "om/container.h"
#include "task.pb.h"

namespace omforge::om {

// Of a file with several models this is the first, which holds the whole tree of graphs.
class ModelFile {
 public:
  // May give a shorter ModelDef, to be parsed in place of the file's.
  using Abridge = std::optional<std::string> (*)(std::string_view model_def);

  static ModelFile open(const std::filesystem::path& path, Abridge abridge = nullptr);

  // One of the models that follow the first.
  ModelFile part(size_t index) const { return ModelFile(container_, index); }

  const Container& container() const { return container_; }
  std::string_view partition(Partition type) const { return container_.partition(type, index_); }

  // Whether this model has sizes that only run time decides, and so no planned arena.
  bool varies() const;

  // It has at least one graph, and its attributes are never compressed.
  const pb::ModelDef& def() const { return *def_; }

  // Empty if the file has no task list.
  const pb::ModelTaskDef& tasks() const { return *tasks_; }

 private:
  ModelFile(Container container, size_t index, Abridge abridge = nullptr);

  Container container_;
  size_t index_;
  std::unique_ptr<google::protobuf::Arena> arena_;
  pb::ModelDef* def_;
  pb::ModelTaskDef* tasks_;
};

using Attrs = google::protobuf::RepeatedPtrField<pb::AttrEntry>;

// An absent attribute reads as zero, false or empty, as it does for the runtime.
const pb::AttrDef& attr(const Attrs& attrs, std::string_view key);
bool has_attr(const Attrs& attrs, std::string_view key);

}  // namespace omforge::om
