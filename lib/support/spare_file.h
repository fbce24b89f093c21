// A nameless file that an idle core fills with zeros while an output is still being worked out. Finding pages
// for a file is two thirds of the system's work in writing it, and one thread at a time can do that.
#pragma once

#include <filesystem>
#include <memory>

#include "support/descriptor.h"

namespace omforge {

class SpareFile {
 public:
  explicit SpareFile(const std::filesystem::path& target);
  SpareFile(const SpareFile&) = delete;
  SpareFile& operator=(const SpareFile&) = delete;
  ~SpareFile() { take(); }

  // Starts the work, on the first call. If anything fails, there is just no spare file.
  void expect(int64_t size);
  // Stops it. The file is for an OutputFile, and may be invalid.
  Descriptor take();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace omforge
