// A file mapped for reading. Mapping it reads nothing.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

namespace omforge {

class Error;

class MappedFile {
 public:
  enum Watch { watched, unwatched };  // for a change, by find_changed()

  // Shared, because the weights that point into a file outlive the code that parsed it.
  static std::shared_ptr<const MappedFile> open(const std::filesystem::path& path, Watch watch = watched);

  // A file that has been written to since it was mapped, as when a model is exported again. One that was
  // replaced by a rename has not: we still see all of the old one. Only this thread's files count, since in
  // an application the other threads have conversions of their own.
  static std::optional<std::filesystem::path> find_changed();
  // For just before an output takes its name.
  static void require_unchanged();
  // For just before the process ends, which would do this on one core.
  static void drop_pages();

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

  // A file belongs to the thread that mapped it. A worker that maps one for another hands it over with this.
  void watch_with(const MappedFile& theirs) const;

 private:
  explicit MappedFile(std::string_view bytes) : bytes_(bytes) {}

  std::string_view bytes_;
};

// Reading past the end of a file that has shrunk raises SIGBUS, on any thread and with no way back. This has
// that call `last_words` instead, which must end the process.
void on_shrunk_file(void (*last_words)(const Error&));

// Has an idle core take the page faults of the file's start.
void read_ahead(const std::shared_ptr<const MappedFile>& file);

}  // namespace omforge
