#include "support/folders.h"

#include <sys/stat.h>

#include <algorithm>

#include "support/error.h"
#include "support/mapped_file.h"
#include "support/output_file.h"

namespace omforge {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code absent;
  return is_regular_file(path, absent);
}

bool is_stream(const fs::path& path) {
  std::error_code absent;
  return is_other(path, absent) || path == "/dev/stdout" || path == "/dev/stderr" ||
         path.parent_path() == "/dev/fd" || path.parent_path() == "/proc/self/fd";
}

int64_t size_of_file(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_size : 0;
}

std::string stamp_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "";
  return fmt::format("{} {}.{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

fs::path place_of(const fs::path& path) {
  std::error_code error;
  const fs::path folder = weakly_canonical(absolute(path, error).parent_path(), error);
  return (error ? path : folder / path.filename()).lexically_normal();
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  create_directories(folder, error);
  if (error) fail(Code::unwritable_file, "cannot write in \"{}\": {}", folder.string(), error.message());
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
  const bool may_replace = !is_stream(target);
  if (may_replace) fs::rename(source, target, error);
  // To another file system; or this reports what is wrong.
  if (error || !may_replace) write_file(target, MappedFile::open(source)->bytes());
}

void refuse_to_replace(std::span<const fs::path> sources, const fs::path& output) {
  for (const fs::path& source : sources) {
    std::error_code absent;
    if (!equivalent(source, output, absent)) continue;
    throw Error(
        Code::bad_value,
        fmt::format("the output \"{}\" would replace the input \"{}\"", output.string(), source.string()),
        "choose another name for it");
  }
}

}  // namespace omforge
