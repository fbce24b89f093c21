#include "passes/magnitude.h"

#include <cmath>

namespace omforge {
namespace {

constexpr int64_t sample_length = 256;

// Magnitudes order as their bits do, and the mean of the bits is near the geometric mean.
struct Tally {
  int64_t count = 0;
  int64_t sum_of_bits = 0;
  int32_t least = INT32_MAX;
  int32_t peak = 0;
  double squares = 0;

  void add(const Weight& weight, Range range) {
    const Weight floats = weight.cast(DType::f32);
    float values[1024];
    for (int64_t first = range.begin; first < range.end; first += std::ssize(values)) {
      const Range part{first, std::min(range.end, first + std::ssize(values))};
      floats.write(part, reinterpret_cast<std::byte*>(values));
      for (const float value : std::span(values, part.size())) add(value);
    }
  }

  void add(float value) {
    if (value == 0 || !std::isfinite(value)) return;
    const auto bits = std::bit_cast<int32_t>(std::abs(value));
    ++count;
    sum_of_bits += bits;
    least = std::min(least, bits);
    peak = std::max(peak, bits);
    squares += static_cast<double>(value) * value;
  }

  double typical() const {
    return count == 0 ? 0 : std::bit_cast<float>(static_cast<int32_t>(sum_of_bits / count));
  }
};

}  // namespace

Magnitude measure(const Weight& weight) {
  Tally tally;
  tally.add(weight, {0, weight.size()});
  if (tally.count == 0) return {};
  return {tally.typical(), std::bit_cast<float>(tally.least), std::bit_cast<float>(tally.peak)};
}

Sample sample(const Weight& weight) {
  const int64_t size = weight.size();
  const int64_t length = std::min(sample_length, ceil_div(size, 2));
  Tally head;
  Tally tail;
  head.add(weight, {0, length});
  tail.add(weight, {size - length, size});

  // A normal distribution's root mean square is 1.9 times its geometric mean, and a uniform one's 1.6 times.
  const double root_mean_square = std::sqrt((head.squares + tail.squares) / static_cast<double>(2 * length));
  const auto [less, more] = std::minmax(head.squares, tail.squares);
  const double typical = std::min(head.typical(), tail.typical());
  const bool even = length >= 32 && more <= 1.5 * less && root_mean_square <= 2.4 * typical;
  return {even ? root_mean_square : std::min(root_mean_square, 1.5 * typical), even};
}

}  // namespace omforge
