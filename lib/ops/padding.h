// A struct's padding holds whatever was on the stack, and the bytes of a kernel's parameters reach the file.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <type_traits>

namespace omforge {

template <class T>
using BytesOf = std::array<unsigned char, sizeof(T)>;

// Which bytes of T are its members'. Those of its padding have no value, so they are not constants.
template <class T>
inline constexpr auto member_bytes = [] {
  constexpr T blank{};  // which does not compile if a member has no value either
  const auto bytes = std::bit_cast<BytesOf<T>>(blank);
  BytesOf<T> flags{};
  for (size_t i = 0; i < sizeof(T); ++i) flags[i] = __builtin_constant_p(+bytes[i]);
  return flags;
}();

// With zeros for the padding. Clang lacks __builtin_clear_padding, and GCC 12's clears the wrong bytes after
// a long array.
template <class T>
BytesOf<T> clean_bytes(const T& value) {
  static_assert(std::is_empty_v<T> || member_bytes<T>[0] == 1, "this compiler takes members for padding");
  BytesOf<T> bytes;
  const auto* const raw = reinterpret_cast<const unsigned char*>(&value);
  for (size_t i = 0; i < sizeof(T); ++i) bytes[i] = raw[i] & -member_bytes<T>[i];
  return bytes;
}

}  // namespace omforge
