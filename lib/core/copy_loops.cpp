// The loops of the strided-copy engine, compiled once for each vector instruction set.
#include "core/bands.h"
#include "core/cast.h"
#include "core/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/copy_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/converters-inl.h"
#include "core/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omforge::HWY_NAMESPACE {
namespace {

constexpr int64_t tile_rows = 16;
constexpr int64_t tile_length = 64;
constexpr int64_t most_skipped = 9;  // reading so many elements as a vector beats picking out one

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
  // A band has height * pitch <= 2 * tile_length columns in all, and transpose() reads a little further.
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
