#include <algorithm>
#include <cmath>
#include <cstring>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "fuzz.h"

namespace omforge::fuzz {
namespace {

constexpr size_t npos = Text::npos;

enum Wire { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

struct Field {
  uint64_t key;  // its number and wire type
  Text value;    // without a length
  Text whole;
};

std::string encoded(uint64_t number) {
  std::string bytes;
  protozero::add_varint_to_buffer(&bytes, number);
  return bytes;
}

// Leaves `bytes` empty and gives the largest number if none is there. Exceptions would halve the fuzzer's
// speed.
uint64_t take_varint(Text& bytes) {
  uint64_t number = 0;
  for (size_t i = 0; i < std::min<size_t>(bytes.size(), 10); ++i) {
    number |= uint64_t{bytes[i] & 0x7FU} << (7 * i);
    if ((bytes[i] & 0x80) != 0) continue;
    bytes.remove_prefix(i + 1);
    return number;
  }
  bytes = bytes.substr(bytes.size());
  return UINT64_MAX;
}

bool is_text(Text bytes) {
  return std::ranges::all_of(bytes, [](char c) { return c >= ' ' || c == '\n' || c == '\r' || c == '\t'; });
}

// None if the bytes are no message.
std::vector<Field> fields_of(Text bytes) {
  std::vector<Field> fields;
  while (!bytes.empty()) {
    const char* start = bytes.data();
    const uint64_t key = take_varint(bytes);
    uint64_t size = UINT64_MAX;
    if (Text rest = bytes; key % 8 == varint && !rest.empty())
      size = (take_varint(rest), bytes.size() - rest.size());
    if (key % 8 == fixed64 || key % 8 == fixed32) size = key % 8 == fixed64 ? 8 : 4;
    if (key % 8 == delimited) size = take_varint(bytes);
    if (key < 8 || key >= 8 * 100'000 || size > bytes.size()) return {};
    fields.push_back({key, bytes.substr(0, size), {start, bytes.data() + size}});
    bytes.remove_prefix(size);
  }
  return fields;
}

void collect_names(Text message, int depth, std::vector<std::string>& names) {
  for (const Field& field : fields_of(message)) {
    if (field.key % 8 != delimited) continue;
    if (is_text(field.value) && !field.value.starts_with('\n'))
      names.emplace_back(field.value);
    else if (depth > 0)
      collect_names(field.value, depth - 1, names);
  }
}

std::vector<Text> words_of(Text text) {
  const auto in_word = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
  };
  std::vector<Text> words;
  for (const char* at = text.begin(); (at = std::find_if(at, text.end(), in_word)) != text.end();)
    at = words.emplace_back(at, std::find_if_not(at, text.end(), in_word)).end();
  return words;
}

std::string replaced(Text whole, Text piece, Text with) {
  return std::string(whole).replace(piece.data() - whole.data(), piece.size(), with);
}

}  // namespace

std::string Mutator::trade(uint64_t place, Text piece) {
  constexpr size_t most_pieces = 1024, longest = 2048;
  std::vector<std::string>& pieces = seen_[place];
  if (piece.size() <= longest && std::ranges::find(pieces, piece) == pieces.end())
    (pieces.size() < most_pieces ? pieces.emplace_back() : any_of(pieces)) = piece;
  return pieces.empty() ? std::string(piece) : any_of(pieces);
}

int64_t Mutator::number(int64_t old) {
  const auto bits = static_cast<uint64_t>(old);  // these may wrap
  const uint64_t power = uint64_t{1} << below(64);
  const uint64_t choices[] = {0,        below(4), below(9), below(33), -below(5), bits + 1,  bits - 1,
                              bits * 2, -bits,    power,    power - 1, -power,    INT32_MAX, INT64_MAX};
  return static_cast<int64_t>(any_of(choices));
}

std::string Mutator::blob(std::string bytes) {
  const auto put = [&](auto make) {
    decltype(make(0)) item{};
    if (bytes.size() < sizeof item) return;
    char* at = &bytes[below(bytes.size() / sizeof item) * sizeof item];
    std::memcpy(&item, at, sizeof item);
    item = make(item);
    std::memcpy(at, &item, sizeof item);
  };
  constexpr float reals[] = {0,   1,   -1,   0.5,  2,     1e-3,     1e-30, 1e-44,
                             7e4, 3e9, 1e19, 3e38, -3e38, INFINITY, NAN};
  switch (below(6)) {
    case 0: put([&](int64_t old) { return number(old); }); break;
    case 1: put([&](int32_t old) { return static_cast<int32_t>(number(old)); }); break;
    case 2: put([&](float) { return any_of(reals); }); break;
    case 3: put([&](char) { return static_cast<char>(random_()); }); break;
    case 4: bytes.erase(below(bytes.size() + 1), size_t{1} << below(8)); break;
    default:
      bytes.insert(below(bytes.size() + 1), bytes.substr(below(bytes.size() + 1), size_t{1} << below(8)));
  }
  return bytes;
}

std::string Mutator::packed(Text bytes) {
  std::vector<uint64_t> numbers;
  while (!bytes.empty()) numbers.push_back(take_varint(bytes));
  if (numbers.empty() || one_in(5)) numbers.push_back(1);
  uint64_t& chosen = any_of(numbers);
  chosen = number(static_cast<int64_t>(chosen));
  if (one_in(5)) numbers.pop_back();
  std::string result;
  for (const uint64_t item : numbers) result += encoded(item);
  return result;
}

std::string Mutator::word(Text old) {
  if (std::isdigit(static_cast<unsigned char>(old[0])) == 0)
    return one_in(2) ? any_of(names_) : trade(1, old);
  const std::string other = std::to_string(number(std::atoll(std::string(old).c_str())));
  const std::string choices[] = {other,  other, other, "-1", std::string(old) + "~" + other,
                                 "1e39", "0.5", "nan"};
  return any_of(choices);
}

std::string Mutator::text(Text input) {
  const std::vector<Text> words = words_of(input);
  if (words.empty()) return trade(2, "");
  const Text chosen = any_of(words);
  if (!one_in(3)) return replaced(input, chosen, word(chosen));

  // The line around the word or, as on a command line, what lies between blanks.
  const char end = input.find('\n') == npos || one_in(3) ? ' ' : '\n';
  const size_t at = chosen.data() - input.data(), start = input.rfind(end, at) + 1;
  const Text piece = input.substr(start, input.find(end, at) - start);
  const std::string same(piece), other = trade(end == ' ' ? 2 : 3, piece);
  const std::string choices[] = {"", other, same + end + other, same + end + same};
  return replaced(input, piece, any_of(choices));
}

std::string Mutator::value(Text bytes, uint64_t place) {
  const bool is_name = is_text(bytes) && !bytes.starts_with('\n');
  if (!is_name && !fields_of(bytes).empty()) return message(bytes, place);
  if (is_name && !one_in(4)) return one_in(3) ? text(bytes) : any_of(names_);
  return bytes.size() < 40 && one_in(2) ? packed(bytes) : blob(std::string(bytes));
}

// A place is the keys of the last three fields on the way to it.
std::string Mutator::message(Text bytes, uint64_t place) {
  const std::vector<Field> fields = fields_of(bytes);
  std::vector<const Field*> lots;  // more for a long field
  for (const Field& field : fields)
    lots.insert(lots.end(), std::lround(std::sqrt(field.whole.size())), &field);
  const Field& field = *any_of(lots);
  const uint64_t inner = (place << 20 | field.key) % (uint64_t{1} << 60);
  const std::string same(field.whole), alike = trade(inner, field.whole),
                                       sibling = trade(~place, field.whole);

  if (one_in(field.value.size() > 20 ? 8 : 3)) {
    const std::string choices[] = {"", alike, alike, same + alike, same + sibling, same + same};
    return replaced(bytes, field.whole, any_of(choices));
  }
  std::string changed;
  switch (Text old = field.value; field.key % 8) {
    case varint: changed = encoded(number(static_cast<int64_t>(take_varint(old)))); break;
    case delimited: changed = value(old, inner), changed.insert(0, encoded(changed.size())); break;
    default: changed = blob(std::string(old)), changed.resize(old.size());
  }
  return replaced(bytes, field.whole, encoded(field.key) + changed);
}

// Changes a partition of an .om file, and the two lengths that cover it.
std::string Mutator::container(std::string file) {
  constexpr size_t header = 256, narrow_length = 76, wide_length = 184;
  const size_t width = file.compare(wide_length, 8, std::string(8, '\0')) != 0 ? 8 : 4;
  const auto read = [&](size_t at) {
    uint32_t low = 0;
    if (at + width <= file.size()) std::memcpy(&low, &file[at], sizeof low);
    return size_t{low};
  };
  const auto write = [&](size_t at, uint32_t low) { std::memcpy(&file[at], &low, sizeof low); };

  std::vector<std::pair<size_t, size_t>> lots;  // where a size is, and where its payload
  for (size_t table = header, count = 0; (count = read(table)) - 1 < 16;) {
    size_t payload = table + width + 3 * width * count;
    for (size_t entry = table + width; count-- > 0; entry += 3 * width) {
      const size_t size_at = entry + 2 * width;
      if (payload + read(size_at) > file.size()) return blob(file);
      lots.insert(lots.end(), read(entry) == 0 ? 8 : 1, {size_at, payload});  // 0 is the graph
      payload += read(size_at);
    }
    table = payload;
  }
  if (lots.empty() || one_in(20)) return blob(file);
  const auto [size_at, payload] = any_of(lots);
  const std::string changed = part(Text(file).substr(payload, read(size_at)));
  file.replace(payload, read(size_at), changed);
  write(size_at, changed.size());
  write(width == 8 ? wide_length : narrow_length, file.size() - header);
  return file;
}

std::string Mutator::part(Text bytes) {
  if (bytes.starts_with("IMOD") && bytes.size() > 256) return container(std::string(bytes));
  names_ = {""};
  if (is_text(bytes) || bytes.starts_with("\x93NUMPY")) {
    for (const Text name : words_of(bytes)) names_.emplace_back(name);
    return one_in(8) ? blob(std::string(bytes)) : text(bytes);
  }
  collect_names(bytes, one_in(4) ? 6 : 2, names_);
  return fields_of(bytes).empty() ? blob(std::string(bytes)) : message(bytes, 4);
}

std::string Mutator::mutate(Text input, uint32_t seed) {
  random_.seed(seed);
  std::string result(input);
  do {
    std::vector<Text> parts;
    for (size_t start = 0, end = 0; end != npos; start = end + separator.size()) {
      end = result.find(separator, start);
      const Text found = Text(result).substr(start, end - start);
      parts.insert(parts.end(), found.size() > 100 ? 6 : 1, found);
    }
    const Text chosen = any_of(parts);
    result = replaced(result, chosen, part(chosen));
  } while (one_in(4));
  return result;
}

}  // namespace omforge::fuzz
