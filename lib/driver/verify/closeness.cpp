#include "driver/verify/closeness.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <cstring>
#include "core/copy.h"

namespace omforge {
namespace {

constexpr int sketch_bits = 8;
constexpr int64_t sketch_size = 1 << sketch_bits;
constexpr double sum_scale = 0x1p-32;  // so that sums of the largest floats, as in masks, fit a float

double relative_error(double squared_distance, double squared_norm, int64_t count) {
  const double excess = std::sqrt(squared_distance) - 1e-6 * std::sqrt(static_cast<double>(count));
  return excess <= 0 ? 0 : excess / std::sqrt(squared_norm);
}

// The tensor's elements in order, converted a run at a time.
class Reader {
 public:
  explicit Reader(const Tensor& tensor) : tensor_(tensor), size_(tensor.size()) {}

  double next() {
    if (at_ % run == 0) {
      copy(numbers_, {tensor_.data.get(), tensor_.dtype, at_}, {{std::min(run, size_ - at_), {1}, {1}}});
    }
    return numbers_[at_++ % run];
  }

 private:
  static constexpr int64_t run = 1024;

  const Tensor& tensor_;
  int64_t size_;
  int64_t at_ = 0;
  double numbers_[run] = {};
};

constexpr uint64_t scrambled(uint64_t index) {
  index *= 0x9e3779b97f4a7c15;
  return (index ^ index >> 32) * 0xd6e8feb86659fd93;
}

constexpr int64_t sign_windows = 4096;
constexpr auto signs = [] {
  std::array<float, sign_windows + sketch_size> table{};
  for (size_t i = 0; i < table.size(); ++i) table[i] = scrambled(i) >> 63 != 0 ? 1 : -1;
  return table;
}();

// Takes a tensor in rows of one element for each sum. A row is turned round by a random step, and gets its
// signs from a random window of the table. All loops have one length, so they become vector code.
struct RowSums {
  double sums[2 * sketch_size] = {};  // the second half wraps round to the first
  double squares[sketch_size] = {};
  float peaks[sketch_size] = {};
  int64_t not_finite = 0;

  void add(const float (&row)[sketch_size], int64_t number) {
    const uint64_t hash = scrambled(number);  // 0 for the first row, so small tensors compare exactly
    const size_t step = hash >> (64 - sketch_bits);
    const size_t window = (hash >> 32) % sign_windows;
    const float flip = (hash >> 48 & 1) != 0 ? -1 : 1;
    float values[sketch_size];
    int32_t finite = 0;
    for (size_t i = 0; i < sketch_size; ++i) {
      const bool is_finite = std::abs(row[i]) < HUGE_VALF;
      finite += is_finite ? 1 : 0;
      values[i] = is_finite ? row[i] : 0;
    }
    not_finite += sketch_size - finite;
    for (size_t i = 0; i < sketch_size; ++i) {
      sums[step + i] += flip * signs[window + i] * values[i];
      squares[i] += double{values[i]} * values[i];
      peaks[i] = std::max(peaks[i], std::abs(values[i]));
    }
  }
};

}  // namespace

Closeness closeness(const Tensor& got, const Tensor& want, OutputTypes types) {
  if (got.dims != want.dims) {
    return {.error = HUGE_VAL,
            .cosine = 0,
            .flaw = fmt::format("its shape is {}, not {}", to_string(got.dims), to_string(want.dims))};
  }
  Closeness result{.whole_numbers = !is_float(types.model)};
  const int64_t count = want.size();
  const int64_t width = size_of(want.dtype);
  // A double cannot hold all of int64.
  const bool by_bytes = is_integer(want.dtype) && got.dtype == want.dtype;
  const double step = is_float(types.model) && !is_float(types.file) ? 1 : 0;  // that --output_type cuts off
  double distance = 0, got_norm = 0, want_norm = 0, product = 0;
  int64_t unequal = 0, not_finite = 0;
  Reader ours(got), theirs(want);
  for (int64_t i = 0; i < count; ++i) {
    const double a = ours.next(), b = theirs.next();
    const bool differs = by_bytes && width == 8 ? std::memcmp(got.data.get() + i * width,
                                                              want.data.get() + i * width, width) != 0
                                                : a != b && !(std::isnan(a) && std::isnan(b));
    unequal += differs ? 1 : 0;
    if (!std::isfinite(a) || !std::isfinite(b)) {
      not_finite += differs ? 1 : 0;
      continue;
    }
    const double excess = std::max(std::abs(a - b) - step, 0.0);
    distance += excess * excess;
    got_norm += a * a;
    want_norm += b * b;
    product += a * b;
    result.largest_difference = std::max(result.largest_difference, std::abs(a - b));
  }
  if (unequal == 0) return result;
  result.unequal = static_cast<double>(unequal) / static_cast<double>(count);
  result.error = not_finite > 0 ? HUGE_VAL : relative_error(distance, want_norm, count);
  result.cosine = product == 0 ? 0 : product / std::sqrt(got_norm) / std::sqrt(want_norm);
  if (not_finite > 0)
    result.flaw = fmt::format("{} of {} values are infinite or NaN on one side only", not_finite, count);
  return result;
}

void Sketch::add(const Tensor& tensor) {
  RowSums rows;
  for (int64_t done = 0, total = tensor.size(); done < total;) {
    const int64_t column = size_ % sketch_size;
    const int64_t count = std::min(sketch_size - column, total - done);
    float row[sketch_size] = {};
    copy(row + column, {tensor.data.get(), tensor.dtype, done}, {{count, {1}, {1}}});
    rows.add(row, size_ / sketch_size);
    done += count;
    size_ += count;
  }
  sums_.resize(std::min(size_, sketch_size));
  for (size_t i = 0; i < sums_.size(); ++i) {
    sums_[i] += static_cast<float>(sum_scale * (rows.sums[i] + rows.sums[sketch_size + i]));
    squares_ += rows.squares[i];
    peak_ = std::max<double>(peak_, rows.peaks[i]);
  }
  not_finite_ += rows.not_finite;
}

double Sketch::error_from(const Sketch& want) const {
  if (size_ != want.size_ || not_finite_ != want.not_finite_) return HUGE_VAL;
  double distance = 0;
  for (size_t i = 0; i < sums_.size(); ++i) {
    const double difference = (double{sums_[i]} - want.sums_[i]) / sum_scale;
    distance += difference * difference;
  }
  return relative_error(distance, want.squares_, size_);
}

}  // namespace omforge
