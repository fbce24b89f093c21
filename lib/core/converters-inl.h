// What the copy loops do to the elements of a run: move them, or scale and round them.
// Like halves-inl.h, it is read once for each instruction set.
#if defined(OMFORGE_CONVERTERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OMFORGE_CONVERTERS_INL_H
#undef OMFORGE_CONVERTERS_INL_H
#else
#define OMFORGE_CONVERTERS_INL_H
#endif

#include <hwy/highway.h>

#include "core/cast.h"
#include "core/copy.h"
#include "core/halves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omforge::HWY_NAMESPACE {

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

}  // namespace omforge::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
