#include "om/stream.h"

#include <cstring>
#include <mutex>

#include "core/maths.h"
#include "support/mapped_file.h"
#include "support/parallel.h"
#include "support/progress.h"

namespace omforge::om {
namespace {

// The file is written in aligned windows that stay in a core's cache from rounding to writing.
constexpr int64_t window_size = 512 << 10;
// A window's edge may cut an element, which is then made whole on both sides.
constexpr int64_t margin = 64;

}  // namespace

void stream(const OutputFile& file, int64_t size, std::span<Piece> pieces) {
  const int64_t windows = ceil_div(size, window_size);

  std::vector<std::shared_ptr<std::byte>> buffers(worker_count());
  std::mutex peak_mutex;
  // The weights are aligned with each other but not with the file. This shift aligns them in the buffers.
  const auto largest =
      std::ranges::max_element(pieces, {}, [](const Piece& piece) { return piece.weight.size(); });
  const int64_t shift = margin + (margin - largest->offset % margin) % margin;

  // Windows that are made at the same time lie far apart, or their threads would fault on the same pages.
  const int64_t lanes = std::min(windows, std::ssize(buffers)), lane_length = ceil_div(windows, lanes);
  parallel_for(lanes * lane_length, [&](int64_t turn, int worker) {
    const int64_t index = turn % lanes * lane_length + turn / lanes;
    if (index >= windows) return;
    if (!buffers[worker]) buffers[worker] = allocate(std::min(size, window_size) + 3 * margin);
    const Range window{index * window_size, std::min(size, (index + 1) * window_size)};
    const auto at = [&](int64_t offset) { return buffers[worker].get() + shift + (offset - window.begin); };
    int64_t filled = window.begin;
    const auto clear_up_to = [&](int64_t offset) {
      std::memset(at(filled), 0, std::max<int64_t>(offset - filled, 0));
    };

    auto piece = std::ranges::upper_bound(pieces, window.begin, {}, &Piece::offset);
    if (piece != pieces.begin()) --piece;
    for (; piece != pieces.end() && piece->offset < window.end; ++piece) {
      const int64_t width = size_of(piece->weight.dtype());
      const Range elements{std::max<int64_t>(window.begin - piece->offset, 0) / width,
                           ceil_div(std::min(window.end - piece->offset, piece->weight.byte_size()), width)};
      if (elements.size() <= 0) continue;
      clear_up_to(piece->offset);
      const float peak = piece->weight.write(elements, at(piece->offset + elements.begin * width));
      filled = piece->offset + elements.end * width;
      const std::lock_guard lock(peak_mutex);
      piece->peak = maths::larger(piece->peak, peak);
    }
    clear_up_to(window.end);
    file.write(window.begin,
               {reinterpret_cast<const char*>(at(window.begin)), static_cast<size_t>(window.size())});
    progress::step(windows);
  });
  MappedFile::require_unchanged();
}

}  // namespace omforge::om
