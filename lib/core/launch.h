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

// How far the run has come. It lies in the arena, where one task leaves it for the next.
struct Progress {
  int64_t instruction;  // its offset in the program
  int64_t unit;
};

// Each task goes on until its budget is spent, so that none nears the runtime's time limit.
struct Launch {
  int64_t input_count;
  int64_t program_offset;  // among the weights, whose address follows from the program's
  int64_t scratch_offset;  // in the arena, of the Progress and then the kernels' scratch
  int64_t budget;          // in Work's cost. The last task's has no limit
  int64_t is_first;

  static constexpr int64_t scratch_overhead = sizeof(Progress) + scratch_alignment;
};

Status launch(const std::byte* args);

}  // namespace omforge
