// Writing the old file again, with some of its constants replaced.
#pragma once

#include <functional>

#include "om/container.h"
#include "tensor/weight.h"

namespace omforge::refitting {

struct Replacement {
  std::string_view old_bytes;  // in the mapped file
  Weight weight;
  // Gets the peak that Weight::write reports, and may throw to keep the output from appearing.
  std::function<void(float peak)> check = [](float) {};
};

// The replacements do not overlap.
void write_refitted(const om::Container& old_file, std::vector<Replacement> replacements,
                    const std::filesystem::path& output, std::string_view command);

}  // namespace omforge::refitting
