// Device code of our own: the graph as a program for the chip's ARM core, cut into tasks.
#pragma once

#include "core/launch.h"
#include "om/writer.h"
#include "ops/lowering.h"

namespace omforge {

// Adds the program to the plan's weights, and the kernels' scratch to its arena.
om::DeviceCode own_device_code(const Graph& graph, MemoryPlan& plan);

// Where one task ends and the next begins, first and last included. Each has about `budget` of Work's cost.
std::vector<Launch::Place> cut_into_tasks(const Program& program, double budget);

}  // namespace omforge
