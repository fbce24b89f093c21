// Temporary folders, and the files under a folder.
#pragma once

#include <filesystem>
#include <vector>

namespace omforge {

// A new hidden folder that only this user can enter. It is removed with all that it holds.
class ScratchFolder {
 public:
  // Creates `parent` if it is missing.
  explicit ScratchFolder(const std::filesystem::path& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }  // absolute

 private:
  std::filesystem::path path_;
};

// At any depth, relative to the folder and in order. A folder that is missing has none.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder);

// Creates missing folders, and replaces the target whole or not at all.
void move_whole(const std::filesystem::path& source, const std::filesystem::path& target);

}  // namespace omforge
