// What a conversion did, and the lines that tell the user.
#pragma once

#include <filesystem>

#include "om/records.h"
#include "passes/passes.h"

namespace omforge {

namespace om {
struct Outline;
}

struct Report {
  struct Memory {
    int64_t weights;
    int64_t activations;
  };

  std::vector<std::filesystem::path> files;  // the model is last
  om::Interface interface;
  std::optional<Memory> memory;
  int64_t wide_nodes = 0;
  std::vector<KeptWide> causes;
  std::string handed_over;  // in which form, and why
  std::string device_code;
  std::string next_command;   // that finishes the job
  bool slow_unasked = false;  // --kernels=auto chose our own kernels

  // Takes the interface and memory from a file that another compiler made.
  void describe(const om::Outline& file);

  // The graph. Freeing it takes time, which a caller that is about to exit can save.
  std::shared_ptr<const void> remains;

  std::string summary() const;
  std::string warnings() const;
};

}  // namespace omforge
