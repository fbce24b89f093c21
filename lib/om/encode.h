// Writing protobuf fields straight into a buffer. Building generated messages first would take longer than
// all the passes together; the field numbers still come from the generated code.
#pragma once

#include <protozero/pbf_writer.hpp>

#include "ge.pb.h"
#include "ir/signature.h"

namespace omforge::om {

using Writer = protozero::pbf_writer;

inline void put(Writer& message, int field, std::string_view bytes) {
  message.add_bytes(field, bytes.data(), bytes.size());
}
inline void put(Writer& message, int field, std::span<const int64_t> values) {
  message.add_packed_int64(field, values.begin(), values.end());
}

// Adds entries to one of a message's attribute maps.
class AttrWriter {
 public:
  AttrWriter(Writer& message, int field) : message_(message), field_(field) {}

  // `fill` writes the fields of the AttrDef.
  template <class Fill>
  void entry(std::string_view key, const Fill& fill) {
    Writer entry(message_, field_);
    put(entry, pb::AttrEntry::kKeyFieldNumber, key);
    Writer value(entry, pb::AttrEntry::kValueFieldNumber);
    fill(value);
  }

  void integer(std::string_view key, int64_t value);
  void flag(std::string_view key, bool value);
  void text(std::string_view key, std::string_view value);
  void integers(std::string_view key, std::span<const int64_t> values);
  void texts(std::string_view key, const Strings& values);
  void any(std::string_view key, const AttrValue& value);

 private:
  Writer& message_;
  int field_;
};

}  // namespace omforge::om
