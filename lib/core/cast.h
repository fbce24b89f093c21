// Casts of single elements. The vector code in copy.cpp gives the same bits.
#pragma once

#include <bit>
#include <limits>

#include "core/base.h"
#include "core/dtype.h"

namespace omforge {

inline constexpr float half_max = 65504;
inline constexpr float half_min_normal = 0x1p-14F;

// Rounds to nearest, ties to even. Every NaN becomes the one quiet NaN, with its sign.
constexpr Half to_half(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = (bits >> 16) & 0x8000;
  const uint32_t size = bits & 0x7fffffff;
  if (size > 0x7f800000) return Half(sign | 0x7e00);
  if (size >= std::bit_cast<uint32_t>(65520.0F)) return Half(sign | 0x7c00);
  if (size < std::bit_cast<uint32_t>(half_min_normal)) {
    // Beside 0.5 a float's last bit is worth one subnormal step, so the addition does the rounding.
    return Half(sign | (std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5F) & 0x7ff));
  }
  const uint32_t rebased = size - ((127 - 15) << 23);
  return Half(sign | ((rebased + 0xfff + ((rebased >> 13) & 1)) >> 13));
}

constexpr BFloat to_bfloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return BFloat(((bits >> 16) & 0x8000) | 0x7fc0);
  return BFloat((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

constexpr float to_float(Half value) {
  const auto bits = static_cast<uint32_t>(value);
  const uint32_t size = bits & 0x7fff;
  uint32_t wide = (size << 13) + ((127 - 15) << 23);
  if (size < 0x400) wide = std::bit_cast<uint32_t>(static_cast<float>(size) * 0x1p-24F);
  if (size >= 0x7c00) wide |= size == 0x7c00 ? 0x7f800000 : 0x7fc00000;
  return std::bit_cast<float>(wide | ((bits & 0x8000) << 16));
}

constexpr float to_float(BFloat value) { return std::bit_cast<float>(static_cast<uint32_t>(value) << 16); }

template <class T>
constexpr bool not_a_number(T value) {
  if constexpr (std::is_floating_point_v<T>) return __builtin_isnan(value);
  return false;
}

// Towards zero. C++ leaves the rest undefined, and processors differ: here NaN is 0 and the ends saturate.
template <class To, class From>
constexpr To truncate(From value) {
  using Limits = std::numeric_limits<To>;
  if (not_a_number(value)) return 0;
  if (value <= static_cast<From>(Limits::min())) return Limits::min();
  if (value >= static_cast<From>(Limits::max())) return Limits::max();
  return static_cast<To>(value);
}

template <class To, class From>
constexpr To cast(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Bool>) {
    return cast<To>(static_cast<int>(value != Bool{}));
  } else if constexpr (std::is_enum_v<From>) {
    return cast<To>(to_float(value));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return Bool(value != 0);
  } else if constexpr (std::is_same_v<To, Half>) {
    return to_half(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, BFloat>) {
    return to_bfloat(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    // Like other runtimes, the narrow integers take the low bits of an int32.
    return static_cast<To>(truncate<std::conditional_t<(sizeof(To) < 4), int32_t, To>>(value));
  } else {
    return static_cast<To>(value);
  }
}

// One element of an array whose type is known only at run time.
template <class To>
To element(const std::byte* data, DType dtype, int64_t index) {
  return with_type(dtype, [&]<class T>(T) { return cast<To>(load<T>(data + index * size_of(dtype))); });
}

template <class From>
void set_element(std::byte* data, DType dtype, int64_t index, From value) {
  with_type(dtype, [&]<class T>(T) { store(data + index * size_of(dtype), cast<T>(value)); });
}

}  // namespace omforge
