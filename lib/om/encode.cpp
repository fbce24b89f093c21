#include "om/encode.h"

namespace omforge::om {

using pb::AttrDef;
using pb::AttrList;

void AttrWriter::integer(std::string_view key, int64_t value) {
  entry(key, [&](Writer& def) { def.add_int64(AttrDef::kIFieldNumber, value); });
}

void AttrWriter::flag(std::string_view key, bool value) {
  entry(key, [&](Writer& def) { def.add_bool(AttrDef::kBFieldNumber, value); });
}

void AttrWriter::text(std::string_view key, std::string_view value) {
  entry(key, [&](Writer& def) { put(def, AttrDef::kSFieldNumber, value); });
}

void AttrWriter::integers(std::string_view key, std::span<const int64_t> values) {
  entry(key, [&](Writer& def) {
    Writer list(def, AttrDef::kListFieldNumber);
    put(list, AttrList::kIFieldNumber, values);
    list.add_enum(AttrList::kValTypeFieldNumber, AttrList::VT_LIST_INT);
  });
}

void AttrWriter::texts(std::string_view key, const Strings& values) {
  entry(key, [&](Writer& def) {
    Writer list(def, AttrDef::kListFieldNumber);
    for (const std::string& value : values) put(list, AttrList::kSFieldNumber, value);
    list.add_enum(AttrList::kValTypeFieldNumber, AttrList::VT_LIST_STRING);
  });
}

void AttrWriter::any(std::string_view key, const AttrValue& value) {
  const auto write = [&]<class T>(const T& item) {
    if constexpr (std::is_same_v<T, int64_t>)
      integer(key, item);
    else if constexpr (std::is_same_v<T, bool>)
      flag(key, item);
    else if constexpr (std::is_same_v<T, std::string>)
      text(key, item);
    else if constexpr (std::is_same_v<T, Ints>)
      integers(key, item);
    else if constexpr (std::is_same_v<T, Strings>)
      texts(key, item);
    else if constexpr (std::is_same_v<T, float>)
      entry(key, [&](Writer& def) { def.add_float(AttrDef::kFFieldNumber, item); });
    else
      entry(key, [&](Writer& def) { def.add_int64(AttrDef::kDtFieldNumber, info(item).api); });
  };
  std::visit(write, value);
}

}  // namespace omforge::om
