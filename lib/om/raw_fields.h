// Sorting out the fields of an encoded message, so that the generated parser sees only some of them.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>

namespace omforge::om {

// Appends a message's fields to `out`, but for the nested ones that put(number, bytes) says it has dealt
// with. Damage throws protozero::exception.
template <class Put>
void copy_fields(std::string_view message, std::string& out, const Put& put) {
  protozero::pbf_reader in(message.data(), message.size());
  for (const char* start = message.data(); in.next(); start = in.data().data()) {
    if (in.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const uint32_t number = in.tag();
      const protozero::data_view view = in.get_view();
      if (put(number, std::string_view(view.data(), view.size()))) continue;
    } else {
      in.skip();
    }
    out.append(start, in.data().data());
  }
}

}  // namespace omforge::om
