// Reading and writing the packed little-endian fields that an .om file is made of.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/base.h"
#include "support/error.h"

namespace omforge::om {

static_assert(std::endian::native == std::endian::little);

// Takes fields off the front of untrusted bytes, and refuses to pass their end.
class ByteReader {
 public:
  // `what` names the bytes in the error, as in "the partition table".
  ByteReader(std::string_view bytes, std::string_view what) : rest_(bytes), what_(what) {}

  std::string_view rest() const { return rest_; }
  bool done() const { return rest_.empty(); }

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) {
      fail(Code::unloadable_model, "{} ends early: it needs {} more bytes and has {}", what_, size,
           rest_.size());
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class T>
  T read() {
    return load<T>(take(sizeof(T)).data());
  }

  // A reader of the next `size` bytes alone.
  ByteReader part(uint64_t size) { return {take(size), what_}; }

 private:
  std::string_view rest_;
  std::string_view what_;
};

// The caller spells the type, since it is the field's width.
template <class T>
void append(std::string& bytes, std::type_identity_t<T> value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace omforge::om
