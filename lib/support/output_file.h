// An output that appears whole or not at all.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "support/error.h"
#include "support/temporary.h"

namespace omforge {

// Until commit() the bytes are in a file with no name, so a failed or killed run leaves nothing behind and
// an earlier output untouched. Like a compiler, it does not sync: the file survives a kill, not a power cut.
class OutputFile {
 public:
  // Creates missing folders, and reserves the room so that a full disk shows at once.
  OutputFile(std::filesystem::path target, int64_t size, Descriptor spare = Descriptor());

  // Several threads may write at once.
  void write(int64_t offset, std::string_view bytes) const;
  void commit();

 private:
  void open_new();
  void check(bool succeeded) const;

  std::filesystem::path target_;
  std::optional<Temporary> named_;  // where the file system has no nameless files
  Descriptor file_;
};

// Whole or not at all, unless the target is a pipe or a device.
void write_file(const std::filesystem::path& target, std::string_view bytes);

// As write_file(), but a small file that has these bytes already only gets a new date, which is much quicker.
void update_file(const std::filesystem::path& target, std::string_view bytes);

// Invalid if the folder is missing, or its file system has no nameless files.
Descriptor open_nameless_beside(const std::filesystem::path& target);

// Throws now what write_file() would throw later, as far as that can be known.
void require_writable(const std::filesystem::path& target);

// For the reason in errno.
Error unwritable(const std::filesystem::path& target);

}  // namespace omforge
