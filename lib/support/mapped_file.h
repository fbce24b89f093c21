// A file mapped for reading. Mapping it reads nothing.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace omforge {

class MappedFile {
 public:
  // Shared, because the weights that point into a file outlive the code that parsed it.
  static std::shared_ptr<const MappedFile> open(const std::filesystem::path& path);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  explicit MappedFile(std::string_view bytes) : bytes_(bytes) {}

  std::string_view bytes_;
};

// Has an idle core take the page faults of the file's start.
void read_ahead(const std::shared_ptr<const MappedFile>& file);

}  // namespace omforge
