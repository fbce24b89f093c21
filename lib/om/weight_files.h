// The folder weight/ beside an .om file, which holds its external weights.
#pragma once

#include <filesystem>
#include <functional>

#include "plan/external.h"

namespace omforge::om {

// The runtime makes room for every FileConstant, and skips one whose name and type it has seen in any graph.
// CANN 8.5 also skips one whose file it has seen, whatever the offset. So with device code each file has only
// one, in the root, which covers all of it. Ops that repeat it, or a part of it, get a type of ours.
inline constexpr std::string_view file_constant_type = "FileConstant";
inline constexpr std::string_view repeated_file_constant_type = "OmforgeSameFileConstant";

inline bool is_file_constant(std::string_view type) {
  return type == file_constant_type || type == repeated_file_constant_type;
}

class WeightFiles {
 public:
  struct Place {
    Weight weight;
    std::string hash;
    std::string file;  // in the folder
    int64_t offset = 0;
    float peak = 0;  // the largest magnitude that was rounded
  };

  static std::filesystem::path folder_of(const std::filesystem::path& model) {
    return model.parent_path() / "weight";
  }

  static std::filesystem::path index_of(const std::filesystem::path& model) {
    return folder_of(model) / index_name;
  }

  // As for the runtime, only the last part of a FileConstant's location counts.
  static std::filesystem::path path_of(const std::filesystem::path& model,
                                       const std::filesystem::path& location) {
    return folder_of(model) / location.filename();
  }

  // Reads the plan's external weights, since their files are named by their contents. Writes nothing.
  WeightFiles(const Graph& graph, const MemoryPlan& plan, const std::filesystem::path& model);

  // By their offsets in the plan.
  const std::map<int64_t, Place>& places() const { return places_; }

  // The last file's, which with one block is the only one.
  int64_t file_size() const;

  // Writes the files and adds them to the folder's index. Returns all of those.
  std::vector<std::filesystem::path> write() const;

 private:
  static constexpr std::string_view index_name = "meta.json";

  void write_index(const std::filesystem::path& path) const;

  std::filesystem::path folder_;
  std::map<int64_t, Place> places_;
};

}  // namespace omforge::om
