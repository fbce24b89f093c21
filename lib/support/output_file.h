// An output that appears whole or not at all.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "support/descriptor.h"

namespace omforge {

// Until commit() the bytes are in a file with no name, so a failed or killed run leaves nothing behind and
// an earlier output untouched. Like a compiler, it does not sync: the file survives a kill, not a power cut.
class OutputFile {
 public:
  // Creates missing folders, and reserves the room so that a full disk shows at once.
  OutputFile(std::filesystem::path target, int64_t size);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Several threads may write at once.
  void write(int64_t offset, std::string_view bytes) const;
  void commit();

 private:
  void check(bool succeeded) const;

  std::filesystem::path target_;
  std::filesystem::path temporary_;  // empty while the file has no name
  Descriptor file_;
};

void write_file(const std::filesystem::path& target, std::string_view bytes);

}  // namespace omforge
