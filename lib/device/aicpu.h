// Device code of our own: the graph as a program for the chip's ARM core, cut into tasks.
#pragma once

#include "om/writer.h"

namespace omforge {

// Adds the program to the plan's weights, and the kernels' scratch to its arena.
om::DeviceCode own_device_code(const Graph& graph, MemoryPlan& plan);

}  // namespace omforge
