// What the unit tests share.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>

namespace omforge {

// The folder of outside data. Tests that read it are tagged [data], and run only when it is given.
inline std::optional<std::filesystem::path> test_data() {
  const char* folder = std::getenv("OMFORGE_TEST_DATA");
  return folder != nullptr && *folder != 0 ? std::optional<std::filesystem::path>(folder) : std::nullopt;
}

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "omforge-test-XXXXXX";
    path_ = mkdtemp(name.data());
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace omforge
