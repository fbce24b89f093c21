#include "device/refit/likeness.h"

#include <atomic>
#include <cmath>
#include <cstring>

#include "support/parallel.h"

namespace omforge::refitting {
namespace {

constexpr int64_t tile_elements = 64 << 10;

// Two compilers may round differently at each step, and terms of a bias may cancel.
bool within_rounding(const std::byte* ours, const std::byte* theirs, DType dtype, int64_t count) {
  const float step = dtype == DType::f16 ? 0x1p-10F : dtype == DType::bf16 ? 0x1p-7F : 0x1p-16F;
  const float least_step = dtype == DType::f16 ? 0x1p-24F : std::numeric_limits<float>::min();
  float peak = 0;
  for (int64_t i = 0; i < count; ++i) peak = std::max(peak, std::abs(element<float>(ours, dtype, i)));
  for (int64_t i = 0; i < count; ++i) {
    const auto want = element<float>(ours, dtype, i);
    const float error = std::abs(want - element<float>(theirs, dtype, i));
    if (!(error <= step * (std::abs(want) + peak / 1024) + least_step)) return false;
  }
  return std::isfinite(peak);
}

int64_t stored_elements(const Weight& weight) { return weight.byte_size() / size_of(weight.dtype()); }

}  // namespace

std::optional<float> compare(const Weight& weight, std::string_view bytes, Likeness likeness) {
  if (weight.byte_size() != std::ssize(bytes)) return std::nullopt;
  const int64_t width = size_of(weight.dtype());
  const int64_t count = stored_elements(weight);
  Floats peaks(ceil_div(count, tile_elements));
  std::atomic<bool> same = true;
  const auto compare_tile = [&](int64_t index, int) {
    if (!same) return;
    const Range tile{index * tile_elements, std::min(count, (index + 1) * tile_elements)};
    const std::shared_ptr<std::byte> ours = allocate(tile.size() * width);
    const auto* theirs = reinterpret_cast<const std::byte*>(bytes.data()) + tile.begin * width;
    peaks[index] = weight.write(tile, ours.get());
    if (std::memcmp(ours.get(), theirs, tile.size() * width) == 0) return;
    if (likeness == Likeness::exact || !within_rounding(ours.get(), theirs, weight.dtype(), tile.size()))
      same = false;
  };
  parallel_for(std::ssize(peaks), compare_tile);
  if (!same) return std::nullopt;
  return peaks.empty() ? 0 : std::ranges::max(peaks);
}

bool same_bytes(const Weight& a, const Weight& b) {
  std::shared_ptr<const std::byte> bytes;
  if (b.layout().plain()) {
    bytes = b.bytes();
  } else {
    const std::shared_ptr<std::byte> written = allocate(b.byte_size());
    b.write({0, stored_elements(b)}, written.get());
    bytes = written;
  }
  const std::string_view view(reinterpret_cast<const char*>(bytes.get()), b.byte_size());
  return compare(a, view, Likeness::exact).has_value();
}

}  // namespace omforge::refitting
