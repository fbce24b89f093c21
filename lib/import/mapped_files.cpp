#include "import/mapped_files.h"

#include <algorithm>

#include "support/error.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

std::shared_ptr<const MappedFile> MappedFiles::beside(const fs::path& location) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const MappedFile>& file = others_[location];
  if (file) return file;

  // A model must not be able to pull any file of the user's into the output. Its data may lie under its
  // folder, or, as in a download cache where both are links, under the folder of the file that it really is.
  const fs::path path = folder() / location;
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error) {
    throw Error(Code::unreadable_file,
                fmt::format("cannot read the model's weights, \"{}\": {}", path.string(), error.message()),
                "copy that file along with the model");
  }
  if (!lies_in(real, fs::canonical(fs::absolute(path_).parent_path())) &&
      !lies_in(real, fs::canonical(path_).parent_path())) {
    throw Error(Code::unloadable_model,
                fmt::format("the model's weights, \"{}\", lie outside its folder", location.string()),
                "save the model with its external data beside it");
  }
  file = MappedFile::open(real);
  if (model_) file->watch_with(*model_);
  read_ahead(file);
  return file;
}

std::vector<fs::path> MappedFiles::paths() const {
  const std::lock_guard lock(mutex_);
  std::vector<fs::path> paths{path_};
  for (const auto& [location, file] : others_) paths.push_back(folder() / location);
  return paths;
}

}  // namespace omforge
