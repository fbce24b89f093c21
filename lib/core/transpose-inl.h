// Turning a small tile of elements of any width.
// Like halves-inl.h, it is read once for each instruction set.
#if defined(OMFORGE_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OMFORGE_TRANSPOSE_INL_H
#undef OMFORGE_TRANSPOSE_INL_H
#else
#define OMFORGE_TRANSPOSE_INL_H
#endif

#include <hwy/highway.h>

#include "core/base.h"

HWY_BEFORE_NAMESPACE();
namespace omforge::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET != HWY_SCALAR
// Turns a square in each 128 bits of D, and stores its first `columns` columns.
template <class D, class T>
HWY_INLINE void transpose_squares(D d, T* to, int64_t to_pitch, const T* from, int64_t from_pitch,
                                  int64_t columns) {
  constexpr hn::Full128<T> row;
  constexpr int64_t side = hn::MaxLanes(row);
  hn::Vec<D> v[side];
  for (int64_t i = 0; i < side; ++i) {
    if constexpr (hn::MaxLanes(D{}) == side)
      v[i] = hn::LoadU(row, from + i * from_pitch);
    else
      v[i] = hn::Combine(d, hn::LoadU(row, from + (i + side) * from_pitch),
                         hn::LoadU(row, from + i * from_pitch));
  }
#pragma GCC unroll 4
  for (int64_t round = 1; round < side; round *= 2) {  // log2(side) perfect shuffles transpose a square
    hn::Vec<D> before[side];
    for (int64_t i = 0; i < side; ++i) before[i] = v[i];
    for (int64_t i = 0; i < side / 2; ++i) {
      v[2 * i] = hn::InterleaveLower(d, before[i], before[i + side / 2]);
      v[2 * i + 1] = hn::InterleaveUpper(d, before[i], before[i + side / 2]);
    }
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < side; ++i) {
    if (i < columns) hn::StoreU(v[i], d, to + i * to_pitch);
  }
}
#endif

// Element (row, column) of `from` becomes (column, row) of `to`. Pitches are in elements. It reads up to
// 16 bytes past the end of a row.
template <class T>
HWY_NOINLINE void transpose(T* to, int64_t to_pitch, const T* from, int64_t from_pitch, int64_t rows,
                            int64_t columns) {
  int64_t row = 0;
#if HWY_TARGET != HWY_SCALAR
  constexpr int64_t side = 16 / sizeof(T);
  const auto take_rows = [&](auto d) HWY_ATTR {
    for (constexpr int64_t height = hn::MaxLanes(decltype(d){}); row + height <= rows; row += height) {
      for (int64_t column = 0; column < columns; column += side) {
        transpose_squares(d, to + column * to_pitch + row, to_pitch, from + row * from_pitch + column,
                          from_pitch, columns - column);
      }
    }
  };
  if constexpr (sizeof(T) > 1)  // two squares of bytes are higher than any tile
    take_rows(hn::CappedTag<T, 2 * side>{});
  take_rows(hn::Full128<T>{});
#endif
  for (; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column)
      store(to + column * to_pitch + row, load<T>(from + row * from_pitch + column));
  }
}

}  // namespace omforge::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
