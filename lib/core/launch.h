// What the device's runtime passes to our library for each task: a head, addresses, then a Launch.
// The whole is only 4-byte aligned.
#pragma once

#include "core/kernel.h"

namespace omforge {

// The runtime fills in the addresses: the model's inputs, the program, the model's outputs, and the arena.
struct LaunchHead {
  uint32_t size;
  uint32_t address_count;
  uint32_t reserved[3] = {};
};

// A task runs a stretch of the program, short enough to stay well below the runtime's time limit.
struct Launch {
  struct Place {
    int64_t instruction;  // its offset in the program
    int64_t unit;
  };

  int64_t input_count;
  int64_t program_offset;  // among the weights, whose address follows from the program's
  int64_t scratch_offset;  // in the arena
  Place begin, end;
};

Status launch(const std::byte* args);

}  // namespace omforge
