// Counting how large floats are.
#pragma once

#include <cstdint>
#include <span>

namespace omforge {

// Magnitudes order as their bits do, and the mean of the bits is near the geometric mean. Zeros, infinities
// and NaNs are left out.
struct Tally {
  int64_t count = 0;
  int64_t sum_of_bits = 0;
  int32_t least = INT32_MAX;
  int32_t peak = 0;

  static constexpr size_t block = 16;
  static constexpr size_t most_values = 1 << 12;

  // Takes whole blocks, and up to most_values at a time.
  void add(std::span<const float> values);
};

}  // namespace omforge
