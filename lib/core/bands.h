// The order in which a copy visits its runs or tiles, and the prefetching that goes with it.
#pragma once

#include "core/copy.h"

namespace omforge {

// Visits every position of a Copy's nest that is ordered by destination. The visits follow the source, which
// comes from memory, except that each takes a band of steps of the innermost loop, so that whole cache lines
// are written.
class Bands {
 public:
  struct Source {
    const std::byte* data;
    int64_t element_size;
    int64_t reach;  // in elements: one position reads within so many
  };

  Bands(const Nest<3>& nest, int64_t height, const Source& source);

  // Goes to the first visit, or to the next. False after the last.
  bool next();
  const Offsets<3>& at() const { return at_; }
  const Loop<3>& band() const { return band_; }

  // To be called with the bytes that are about to be read. It asks for as much of the next band, by rising
  // address, which memory serves much faster than the order in which the visits read.
  void fetch(int64_t bytes) {
    while (bytes > 0) {
      const int64_t end = std::min(row_bytes_, fetched_ + bytes);
      bytes -= end - fetched_;
      for (; fetched_ < end; fetched_ += 64) __builtin_prefetch(row_ahead_ + fetched_, 0, 2);
      if (fetched_ < row_bytes_) return;
      __builtin_prefetch(row_ahead_ + row_bytes_ - 1, 0, 2);
      row_ahead_ += rows_.stride[Copy::src] * source_.element_size;
      fetched_ = 0;
    }
  }

 private:
  bool next_band();

  Source source_;
  int64_t height_;
  Nest<3> outside_, inside_;  // the loops whose steps in the source are longer and shorter than the rows'
  Loop<3> rows_, band_;
  Offsets<3> at_{};
  int64_t outer_step_ = 0, row_ = 0, inner_step_ = 0, inner_steps_ = 0;
  const std::byte* row_ahead_ = nullptr;
  int64_t row_bytes_ = 0, fetched_ = 0;
};

// How far a loop goes in the source.
inline int64_t source_span(const Loop<3>& loop) {
  return (loop.count - 1) * std::max<int64_t>(loop.stride[Copy::src], 0);
}

}  // namespace omforge
