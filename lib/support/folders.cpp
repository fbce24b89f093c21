#include "support/folders.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "support/error.h"
#include "support/mapped_file.h"
#include "support/output_file.h"

namespace omforge {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder(const fs::path& parent) {
  std::string name = fs::absolute(parent / ".omforge-XXXXXX");
  std::error_code error;
  if (!parent.empty()) fs::create_directories(parent, error);
  if (error || mkdtemp(name.data()) == nullptr) {
    const std::string reason = error ? error.message() : std::strerror(errno);
    fail(Code::unwritable_file, "cannot write in \"{}\": {}", fs::path(name).parent_path().string(), reason);
  }
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<fs::path> files_under(const fs::path& folder) {
  using enum fs::directory_options;
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const auto& entry :
       fs::recursive_directory_iterator(folder, follow_directory_symlink | skip_permission_denied, ignored)) {
    if (entry.is_regular_file(ignored)) files.push_back(entry.path().lexically_relative(folder));
  }
  std::ranges::sort(files);
  return files;
}

void move_whole(const fs::path& source, const fs::path& target) {
  std::error_code error;
  fs::create_directories(target.parent_path(), error);
  fs::rename(source, target, error);
  // To another file system; or this reports what is wrong.
  if (error) write_file(target, MappedFile::open(source)->bytes());
}

}  // namespace omforge
