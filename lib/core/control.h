// What branches, loops and gears need of a program.
#pragma once

#include "core/kernel.h"

namespace omforge {

// Goes on at `target`, unless its operand, if it has one, holds `expected`. The interpreter does the jumping.
struct Jump {
  int64_t target = -1;  // an instruction's offset in the program
  int64_t expected = 0;
  DType dtype = DType::boolean;

  bool taken(const std::byte* operand) const;

  static Work work() { return {.units = 1, .unit_cost = 1000}; }  // with what a small step costs to start
  static Status run(const Call&) { return Status::ok; }
};

// Ends the run.
struct Stop {
  Status status = Status::ok;

  static Work work() { return {.units = 1}; }
  Status run(const Call&) const { return status; }
};

// The number of the gear that the application chose, or -1. Operands: result, choice, gears; all int32.
struct FindGear {
  int64_t gears = 0;
  int64_t length = 0;

  Work work() const { return {1, gears * length}; }
  Status run(const Call& call) const;
};

}  // namespace omforge
