// Nested loops that walk several arrays at once: how core describes every strided access.
#pragma once

#include <algorithm>
#include <array>

#include "core/base.h"

namespace omforge {

inline constexpr int max_rank = 8;    // of a tensor, as on the device
inline constexpr int max_loops = 12;  // room for the extra axes of a blocked layout

// A position in each of N arrays, or a step in each, in elements.
template <size_t N>
using Offsets = std::array<int64_t, N>;

template <size_t N>
constexpr Offsets<N> advance(Offsets<N> at, const Offsets<N>& stride, int64_t steps) {
  for (size_t i = 0; i < N; ++i) at[i] += stride[i] * steps;
  return at;
}

template <size_t N>
struct Loop {
  int64_t count = 1;
  Offsets<N> stride{};
};

template <size_t N>
struct Nest {
  Offsets<N> start{};
  int64_t depth = 0;
  Loop<N> loops[max_loops] = {};  // outermost first

  // Adds a new innermost loop. One that continues the loop before it is merged into that.
  constexpr Nest& add(const Loop<N>& loop) {
    if (loop.count == 1) return *this;
    if (depth > 0 && loops[depth - 1].stride == advance<N>({}, loop.stride, loop.count)) {
      loops[depth - 1] = {loops[depth - 1].count * loop.count, loop.stride};
    } else {
      loops[depth++] = loop;
    }
    return *this;
  }

  constexpr Loop<N> remove(int64_t index) {
    const Loop<N> removed = loops[index];
    for (--depth; index < depth; ++index) loops[index] = loops[index + 1];
    loops[depth] = {};
    return removed;
  }

  // Removes the innermost loop. A nest with none left gives a loop of one step.
  constexpr Loop<N> pop() { return depth == 0 ? Loop<N>{} : remove(depth - 1); }

  constexpr int64_t size() const {
    int64_t steps = 1;
    for (int64_t i = 0; i < depth; ++i) steps *= loops[i].count;
    return steps;
  }

  // The position at a step, counted over all the loops.
  constexpr Offsets<N> at(int64_t step) const {
    Offsets<N> position = start;
    for (int64_t i = depth - 1; i > 0; --i) {
      position = advance(position, loops[i].stride, step % loops[i].count);
      step /= loops[i].count;
    }
    return advance(position, loops[0].stride, step);
  }

  // The same walk, with the loops ordered by falling stride in one of the arrays.
  constexpr Nest ordered_by(size_t array) const {
    Nest rest = *this;
    Nest ordered{.start = start};
    const auto narrower = [&](const Loop<N>& a, const Loop<N>& b) {
      return a.stride[array] < b.stride[array];
    };
    while (rest.depth > 0) {
      ordered.add(rest.remove(std::max_element(rest.loops, rest.loops + rest.depth, narrower) - rest.loops));
    }
    return ordered;
  }
};

}  // namespace omforge
