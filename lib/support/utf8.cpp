#include "support/utf8.h"

#include <bit>

namespace omforge {

size_t letter_size(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return 1;
  const size_t size = std::countl_one(byte(0));
  if (byte(0) < 0xc2 || byte(0) > 0xf4 || size > text.size()) return 0;
  for (size_t i = 1; i < size; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  // A longer form than is needed could hide a control code.
  const unsigned least = byte(0) == 0xe0 ? 0xa0 : byte(0) == 0xf0 ? 0x90 : 0x80;
  const unsigned most = byte(0) == 0xed ? 0x9f : byte(0) == 0xf4 ? 0x8f : 0xbf;
  return byte(1) >= least && byte(1) <= most ? size : 0;
}

bool is_utf8(std::string_view text) {
  unsigned char bits = 0;
  for (const char byte : text) bits |= byte;
  if (bits < 0x80) return true;  // nearly every name
  while (!text.empty() && letter_size(text) > 0) text.remove_prefix(letter_size(text));
  return text.empty();
}

}  // namespace omforge
