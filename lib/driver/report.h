// What a conversion did, and the lines that tell the user.
#pragma once

#include <filesystem>

#include "om/records.h"
#include "passes/passes.h"

namespace omforge {

enum class CodeSource { none, own };

struct Report {
  std::filesystem::path path;
  int64_t file_size = 0;
  int64_t weight_size = 0;
  int64_t memory_size = 0;
  om::Interface interface;
  CodeSource source = CodeSource::none;
  bool chosen_for_user = false;  // by --kernels=auto
  int64_t wide_nodes = 0;
  std::vector<KeptWide> causes;

  std::string summary() const;
  std::string warnings() const;
};

}  // namespace omforge
