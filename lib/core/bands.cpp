#include "core/bands.h"

namespace omforge {

Bands::Bands(const Nest<3>& nest, int64_t height, const Source& source)
    : source_(source), height_(height), outside_(nest), rows_(outside_.pop()), band_{0, rows_.stride} {
  if (outside_.depth > 1) outside_ = outside_.ordered_by(Copy::src);
  int64_t reach = source.reach;
  while (outside_.depth > 0 &&
         outside_.loops[outside_.depth - 1].stride[Copy::src] < rows_.stride[Copy::src]) {
    const Loop<3> loop = outside_.pop();
    reach += source_span(loop);
    inside_.add(loop);
  }
  if (inside_.depth > 1) inside_ = inside_.ordered_by(Copy::src);
  inner_step_ = inner_steps_ = inside_.size();
  row_bytes_ = reach * source.element_size;
}

bool Bands::next() {
  if (inner_step_ == inner_steps_ && !next_band()) return false;
  at_ = inside_.at(inner_step_++);
  return true;
}

bool Bands::next_band() {
  row_ += band_.count;
  if (row_ == rows_.count) {
    row_ = 0;
    if (++outer_step_ == outside_.size()) return false;
  }
  inner_step_ = 0;
  inside_.start = advance(outside_.at(outer_step_), rows_.stride, row_);
  band_.count = std::min(height_, rows_.count - row_);

  const bool turns_back = row_ + band_.count == rows_.count && outer_step_ + 1 < outside_.size();
  const Offsets<3> ahead =
      turns_back ? outside_.at(outer_step_ + 1) : advance(inside_.start, rows_.stride, band_.count);
  row_ahead_ = source_.data + ahead[Copy::src] * source_.element_size;
  fetched_ = 0;
  return true;
}

}  // namespace omforge
