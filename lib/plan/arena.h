// Packing buffers into one arena. It knows nothing of graphs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace omforge {

// Alive from its first step to its last, both included.
struct Buffer {
  int64_t size;
  int64_t first;
  int64_t last;
};

struct Arena {
  std::vector<int64_t> offsets;  // by buffer
  int64_t size = 0;
};

// Biggest first, each into the tightest gap among the buffers alive at the same time. Where hundreds are,
// they go in the order of their first steps instead. Sizes are positive.
Arena pack(std::span<const Buffer> buffers);

// The most bytes alive at one step, which no packing can go below.
int64_t live_bytes_bound(std::span<const Buffer> buffers);

}  // namespace omforge
