// The loops of the strided-copy engine, compiled once for each vector instruction set.
#include "core/bands.h"
#include "core/cast.h"
#include "core/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/copy_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/halves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omforge::HWY_NAMESPACE {
namespace {

constexpr int64_t tile_rows = 16;
constexpr int64_t tile_length = 64;
constexpr int64_t most_skipped = 9;  // reading so many elements as a vector beats picking out one

struct Arrays {
  std::byte* to;
  const std::byte* from;
  const float* factors;
  const float* zeros;
  int32_t sign_bit;  // of an 8-bit source: 128 if it is signed, else 0

  const float* factors_at(const Offsets<3>& at) const {
    return factors == nullptr ? nullptr : factors + at[Copy::scale];
  }
};

// A converter handles runs that are contiguous on both sides. Factors step by 0 or 1.

// Moves elements of one width.
template <class T>
struct Mover {
  using From = T;
  using To = T;

  using Scalar = Mover;

  explicit Mover(const Arrays&) {}

  HWY_INLINE void operator()(std::byte* to, const std::byte* from, int64_t count, const float*, int64_t) {
    constexpr size_t common = 16 * sizeof(T);  // one C0 block; a fixed size needs no call
    if (count * sizeof(T) == common) {
      __builtin_memcpy(to, from, common);
    } else {
      __builtin_memcpy(to, from, count * sizeof(T));
    }
  }

  static float peak() { return 0; }
};

// Scales and rounds between float32 and float16, and notes the largest magnitude. It also reads 8-bit
// integers, for which From is uint8_t whatever their sign.
template <class FromType, class ToType, int64_t Lanes = hn::MaxLanes(hn::ScalableTag<float>{})>
class Rounder {
 public:
  using From = FromType;
  using To = ToType;
  using Scalar = Rounder<From, To, 1>;

  HWY_INLINE explicit Rounder(const Arrays& arrays) : peaks_(hn::Zero(bits)), arrays_(arrays) {}

  HWY_INLINE void operator()(std::byte* to, const std::byte* from, int64_t count, const float* factors,
                             int64_t step) {
    const bool centres = sizeof(From) == 1 && arrays_.zeros != nullptr;
    const float* zeros = centres ? arrays_.zeros + (factors - arrays_.factors) : nullptr;
    int64_t i = 0;
    if constexpr (Lanes < 4) {  // as for HWY_SCALAR, whose float16 casts round wrongly
      for (; i < count; ++i) {
        float value = widen(load<From>(from + i * sizeof(From)));
        if (centres) value -= zeros[i * step];
        if (factors != nullptr) value *= factors[i * step];
        peak_ = std::max(peak_, std::bit_cast<int32_t>(__builtin_fabsf(value)));
        store(to + i * sizeof(To), cast<To>(value));
      }
    } else {
      for (; i + Lanes <= count; i += Lanes) {
        Vector v = widen(reinterpret_cast<const From*>(from) + i);
        if (centres) v = hn::Sub(v, step == 0 ? hn::Set(d, *zeros) : hn::LoadU(d, zeros + i));
        if (factors != nullptr) v = hn::Mul(v, step == 0 ? hn::Set(d, *factors) : hn::LoadU(d, factors + i));
        peaks_ = hn::Max(peaks_, hn::BitCast(bits, hn::Abs(v)));
        narrow(v, reinterpret_cast<To*>(to) + i);
      }
      if (i == count) return;
      peak_ = std::max(peak_, finish(arrays_, to + i * sizeof(To), from + i * sizeof(From), count - i,
                                     factors != nullptr ? factors + i * step : nullptr, step));
    }
  }

  float peak() const {
    return std::bit_cast<float>(std::max(peak_, hn::GetLane(hn::MaxOfLanes(bits, peaks_))));
  }

 private:
  static constexpr hn::CappedTag<float, Lanes> d{};
  static constexpr hn::CappedTag<int32_t, Lanes> bits{};  // magnitudes order as their bits do, NaN included
  using Vector = hn::Vec<hn::CappedTag<float, Lanes>>;

  // What does not fill a vector goes to narrower ones. Gives its peak.
  static HWY_NOINLINE int32_t finish(const Arrays& arrays, std::byte* to, const std::byte* from,
                                     int64_t count, const float* factors, int64_t step) {
    Rounder<From, To, (Lanes > 4 ? 4 : 1)> narrower(arrays);
    narrower(to, from, count, factors, step);
    return std::bit_cast<int32_t>(narrower.peak());
  }

  static float widen(float value) { return value; }
  static float widen(Half value) { return to_float(value); }
  float widen(uint8_t code) const { return static_cast<float>((code ^ arrays_.sign_bit) - arrays_.sign_bit); }

  static HWY_INLINE Vector widen(const float* from) { return load_floats(d, from); }
  static HWY_INLINE Vector widen(const Half* from) { return load_floats(d, from); }
  HWY_INLINE Vector widen(const uint8_t* from) const {
    const auto sign = hn::Set(bits, arrays_.sign_bit);
    const auto codes = hn::PromoteTo(bits, hn::LoadU(hn::CappedTag<uint8_t, Lanes>{}, from));
    return hn::ConvertTo(d, hn::Sub(hn::Xor(codes, sign), sign));
  }

  static HWY_INLINE void narrow(Vector v, float* to) { store_floats(v, d, to); }
  static HWY_INLINE void narrow(Vector v, Half* to) { store_floats(v, d, to); }
  static HWY_INLINE void narrow(Vector v, int8_t* to) {
    constexpr hn::CappedTag<int8_t, Lanes> codes{};
    hn::StoreU(hn::DemoteTo(codes, hn::ConvertTo(bits, v)), codes, to);
  }

  hn::Vec<hn::CappedTag<int32_t, Lanes>> peaks_;
  int32_t peak_ = 0;
  const Arrays& arrays_;
};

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
  if constexpr (2 * side <= tile_rows) take_rows(hn::CappedTag<T, 2 * side>{});
  take_rows(hn::Full128<T>{});
#endif
  for (; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column)
      store(to + column * to_pitch + row, load<T>(from + row * from_pitch + column));
  }
}

// A copy's nest, without the loops that are done at each of its positions.
struct Route {
  enum {
    runs,       // the source and the destination are contiguous `along` the same loop
    turned,     // the source is contiguous `along` one loop, and the destination `across` another
    scattered,  // neither is contiguous `along` the innermost loop
  } kind;
  Nest<3> outer;
  Loop<3> along, across;
};

Route route_of(const Nest<3>& nest) {
  const auto reads_a_run = [](const Loop<3>& loop) {
    return loop.stride[Copy::src] == 1 && (loop.stride[Copy::scale] == 0 || loop.stride[Copy::scale] == 1);
  };
  Route route{Route::scattered, nest.depth > 1 ? nest.ordered_by(Copy::dst) : nest};
  const Loop<3> last = route.along = route.outer.pop();
  if (last.stride[Copy::dst] != 1) return route;
  if (reads_a_run(last)) route.kind = Route::runs;
  if (route.kind == Route::runs || last.stride[Copy::src] == 0) return route;
  const Loop<3>* const loops = route.outer.loops;
  const int64_t found = std::find_if(loops, loops + route.outer.depth, reads_a_run) - loops;
  const bool is_column = last.stride[Copy::src] > 0 && last.stride[Copy::src] <= most_skipped;
  if (found == route.outer.depth && !is_column) return route;
  route.kind = Route::turned;
  route.along = found < route.outer.depth ? route.outer.remove(found) : Loop<3>{1, {0, 1, 0}};
  route.across = last;
  return route;
}

template <class Converter>
HWY_NOINLINE float copy_runs(const Route& route, const Arrays arrays) {
  constexpr int64_t from_size = sizeof(typename Converter::From);
  constexpr int64_t to_size = sizeof(typename Converter::To);
  const Loop<3> run = route.along;
  Converter convert(arrays);
  for (Bands bands(route.outer, tile_rows, {arrays.from, from_size, run.count}); bands.next();) {
    const Loop<3> band = bands.band();
    const auto convert_band = [&](auto count, auto is_scaled) HWY_ATTR {
      Offsets<3> at = bands.at();
      for (int64_t left = band.count; left > 0; --left, at = advance(at, band.stride, 1)) {
        convert(arrays.to + at[Copy::dst] * to_size, arrays.from + at[Copy::src] * from_size, count,
                is_scaled ? arrays.factors_at(at) : nullptr, run.stride[Copy::scale]);
      }
    };
    if (run.count * from_size <= 2048)  // the processor foresees longer runs itself
      bands.fetch(band.count * run.count * from_size);
    // Most weights come this way, which leaves nothing to test for each run.
    if (run.count == 16 && arrays.factors == nullptr)
      convert_band(std::integral_constant<int64_t, 16>{}, std::false_type{});
    else
      convert_band(run.count, std::true_type{});
  }
  return convert.peak();
}

// Converts tiles, then turns them. Loads soon after stores of another width would wait for those, so a band
// has several tiles if they are small.
template <class Converter>
HWY_NOINLINE float copy_turned(const Route& route, const Arrays arrays) {
  using Bits = hwy::UnsignedFromSize<sizeof(typename Converter::To)>;
  constexpr int64_t from_size = sizeof(typename Converter::From);
  const Loop<3> along = route.along, across = route.across;
  // As in a filter, whose windows follow each other. What lies between the rows is converted in vain.
  const int64_t step = across.stride[Copy::src];
  const bool one_run = step >= along.count && step <= std::min(tile_length, most_skipped * along.count) &&
                       across.stride[Copy::scale] == step * along.stride[Copy::scale];
  const int64_t pitch = one_run ? step : std::min(along.count, tile_length);
  const int64_t height = along.count > tile_length ? 1 : 2 * tile_length / pitch;
  HWY_ALIGN Bits tiles[2 * tile_rows * tile_length + 16];
  Converter convert(arrays);
  Bands bands(route.outer, height, {arrays.from, from_size, along.count + source_span(across)});

  const auto fill = [&](Bits* tile, Offsets<3> at, int64_t rows, int64_t columns) HWY_ATTR {
    const int64_t length = one_run ? (rows - 1) * pitch + columns : columns;
    bands.fetch(rows * (one_run ? pitch : columns) * from_size);
    for (int64_t i = 0; i < (one_run ? 1 : rows); ++i, at = advance(at, across.stride, 1)) {
      convert(reinterpret_cast<std::byte*>(tile + i * pitch), arrays.from + at[Copy::src] * from_size, length,
              arrays.factors_at(at), along.stride[Copy::scale]);
    }
  };
  while (bands.next()) {
    const Loop<3> band = bands.band();
    for (int64_t column = 0; column < along.count; column += tile_length) {
      for (int64_t row = 0; row < across.count; row += tile_rows) {
        const int64_t rows = std::min(tile_rows, across.count - row);
        const int64_t columns = std::min(tile_length, along.count - column);
        const Offsets<3> corner = advance(advance(bands.at(), along.stride, column), across.stride, row);
        for (int64_t i = 0; i < band.count; ++i)
          fill(tiles + i * tile_rows * pitch, advance(corner, band.stride, i), rows, columns);
        for (int64_t i = 0; i < band.count; ++i) {
          transpose(reinterpret_cast<Bits*>(arrays.to) + advance(corner, band.stride, i)[Copy::dst],
                    along.stride[Copy::dst], tiles + i * tile_rows * pitch, pitch, rows, columns);
        }
      }
    }
  }
  return convert.peak();
}

template <class Converter>
HWY_NOINLINE float copy_scattered(const Route& route, const Arrays arrays) {
  constexpr int64_t from_size = sizeof(typename Converter::From);
  constexpr int64_t to_size = sizeof(typename Converter::To);
  const Loop<3> run = route.along;
  Converter convert(arrays);
  for (Bands bands(route.outer, tile_rows, {arrays.from, from_size, 1}); bands.next();) {
    for (int64_t row = 0; row < bands.band().count; ++row) {
      Offsets<3> at = advance(bands.at(), bands.band().stride, row);
      for (int64_t i = 0; i < run.count; ++i, at = advance(at, run.stride, 1)) {
        convert(arrays.to + at[Copy::dst] * to_size, arrays.from + at[Copy::src] * from_size, 1,
                arrays.factors_at(at), 0);
      }
    }
  }
  return convert.peak();
}

template <class Converter>
float copy_with(const Route& route, const Arrays& arrays) {
  if (route.kind == Route::runs) return copy_runs<Converter>(route, arrays);
  if (route.kind == Route::turned) return copy_turned<Converter>(route, arrays);
  return copy_scattered<typename Converter::Scalar>(route, arrays);
}

}  // namespace

// Takes what has_fast_loop() accepts.
float copy_fast(const Copy& copy, std::byte* to, const std::byte* from, const float* factors,
                const float* zeros) {
  const Route route = route_of(copy.nest);
  const Arrays arrays{to, from, factors, zeros, copy.from == DType::i8 ? 128 : 0};
  if (copy.from == copy.to && factors == nullptr) {
    switch (size_of(copy.to)) {
      case 1: return copy_with<Mover<uint8_t>>(route, arrays);
      case 2: return copy_with<Mover<uint16_t>>(route, arrays);
      case 4: return copy_with<Mover<uint32_t>>(route, arrays);
      default: return copy_with<Mover<uint64_t>>(route, arrays);
    }
  }
  if (size_of(copy.from) == 1) {
    if (copy.to == DType::i8) return copy_with<Rounder<uint8_t, int8_t>>(route, arrays);
    if (copy.to == DType::f16) return copy_with<Rounder<uint8_t, Half>>(route, arrays);
    return copy_with<Rounder<uint8_t, float>>(route, arrays);
  }
  if (copy.from == DType::f32) {
    if (copy.to == DType::f16) return copy_with<Rounder<float, Half>>(route, arrays);
    return copy_with<Rounder<float, float>>(route, arrays);
  }
  if (copy.to == DType::f16) return copy_with<Rounder<Half, Half>>(route, arrays);
  return copy_with<Rounder<Half, float>>(route, arrays);
}

}  // namespace omforge::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omforge {
namespace {

HWY_EXPORT(copy_fast);

template <class To, class From>
void cast_run(std::byte* to, const std::byte* from, const Loop<3>& run) {
  const int64_t to_step = run.stride[Copy::dst] * int64_t{sizeof(To)};
  const int64_t from_step = run.stride[Copy::src] * int64_t{sizeof(From)};
  for (int64_t left = run.count; left > 0; --left, to += to_step, from += from_step) {
    store(to, cast<To>(load<From>(from)));
  }
}

// The rarer pairs of types, an element at a time.
float copy_any(const Copy& copy, std::byte* to, const std::byte* from, const float* factors,
               const float* zeros) {
  const auto convert = with_type(copy.to, [&]<class To>(To) {
    return with_type(copy.from, []<class From>(From) { return &cast_run<To, From>; });
  });
  Nest<3> outer = copy.nest.ordered_by(Copy::dst);
  const Loop<3> run = factors == nullptr ? outer.pop() : Loop<3>{};
  float peak = 0;
  for (int64_t i = 0, steps = outer.size(); i < steps; ++i) {
    const Offsets<3> at = outer.at(i);
    if (factors == nullptr) {
      convert(to + at[Copy::dst] * size_of(copy.to), from + at[Copy::src] * size_of(copy.from), run);
    } else {
      const float zero = zeros != nullptr ? zeros[at[Copy::scale]] : 0;
      const float value = (element<float>(from, copy.from, at[Copy::src]) - zero) * factors[at[Copy::scale]];
      peak = std::max(peak, __builtin_fabsf(value));
      set_element(to, copy.to, at[Copy::dst], value);
    }
  }
  return peak;
}

bool has_fast_loop(DType to, DType from, bool scales) {
  const auto common = [](DType dtype) { return dtype == DType::f32 || dtype == DType::f16; };
  if (to == from && !scales) return true;
  if (from == DType::i8 || from == DType::u8) return common(to) || (to == DType::i8 && scales);
  return common(to) && common(from);
}

}  // namespace

float Copy::operator()(void* destination, const void* source, const float* factors,
                       const float* zeros) const {
  const int64_t count = nest.size();
  if (count == 0) return 0;
  const Offsets<3>& stride = nest.loops[0].stride;
  if (to == from && factors == nullptr &&
      (count == 1 || (nest.depth == 1 && stride[dst] == 1 && stride[src] == 1))) {
    const int64_t size = size_of(to);
    __builtin_memcpy(static_cast<std::byte*>(destination) + nest.start[dst] * size,
                     static_cast<const std::byte*>(source) + nest.start[src] * size, count * size);
    return 0;
  }
  const auto loop = has_fast_loop(to, from, factors != nullptr) ? HWY_DYNAMIC_DISPATCH(copy_fast) : copy_any;
  return loop(*this, static_cast<std::byte*>(destination), static_cast<const std::byte*>(source), factors,
              zeros);
}

}  // namespace omforge
#endif
