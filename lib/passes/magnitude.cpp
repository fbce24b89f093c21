#include "passes/magnitude.h"

#include <cmath>

#include "core/tally.h"

namespace omforge {
namespace {

constexpr int64_t sample_length = 256;

// Some of a weight's elements, followed by zeros up to the end of a block.
std::span<const float> read(const Weight& floats, Range range, std::span<float> room) {
  floats.write(range, reinterpret_cast<std::byte*>(room.data()));
  const std::span<float> values = room.first(round_up(range.size(), Tally::block));
  std::ranges::fill(values.subspan(range.size()), 0);
  return values;
}

double typical_of(const Tally& tally) {
  return tally.count == 0 ? 0 : std::bit_cast<float>(static_cast<int32_t>(tally.sum_of_bits / tally.count));
}

struct End {
  double typical, squares;
};

End end_of(const Weight& floats, Range range) {
  float room[sample_length];
  const std::span<const float> values = read(floats, range, room);
  Tally tally;
  tally.add(values);
  double squares[2] = {};
  for (size_t i = 0; i < values.size(); i += 2) {
    for (const size_t lane : {0, 1}) {
      const double value = values[i + lane];
      if (std::isfinite(value)) squares[lane] += value * value;
    }
  }
  return {typical_of(tally), squares[0] + squares[1]};
}

}  // namespace

Magnitude measure(const Weight& weight) {
  const Weight floats = weight.cast(DType::f32);
  const int64_t size = weight.size();
  float room[Tally::most_values];
  Tally tally;
  for (int64_t first = 0; first < size; first += std::ssize(room))
    tally.add(read(floats, {first, std::min(size, first + std::ssize(room))}, room));
  if (tally.count == 0) return {};
  return {typical_of(tally), std::bit_cast<float>(tally.least), std::bit_cast<float>(tally.peak)};
}

Sample sample(const Weight& weight) {
  const Weight floats = weight.cast(DType::f32);
  const int64_t size = weight.size();
  const int64_t length = std::min(sample_length, ceil_div(size, 2));
  const End head = end_of(floats, {0, length});
  const End tail = end_of(floats, {size - length, size});

  // A normal distribution's root mean square is 1.9 times its geometric mean, and a uniform one's 1.6 times.
  const double root_mean_square = std::sqrt((head.squares + tail.squares) / static_cast<double>(2 * length));
  const auto [less, more] = std::minmax(head.squares, tail.squares);
  const double typical = std::min(head.typical, tail.typical);
  const bool even = length >= 32 && more <= 1.5 * less && root_mean_square <= 2.4 * typical;
  return {even ? root_mean_square : std::min(root_mean_square, 1.5 * typical), even};
}

}  // namespace omforge
