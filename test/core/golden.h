// The strided-copy engine against the vendor's outputs. It needs only core, so it also runs on the ARM build.
#pragma once

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "core/layout.h"

namespace omforge::golden {

using Row = std::vector<std::string>;

struct Outcome {
  int cases = 0;
  std::vector<std::string> failures;

  void record(bool passed, const std::string& name) {
    ++cases;
    if (!passed) failures.push_back(name);
  }
};

inline Row fields(const std::string& text, char separator) {
  Row row;
  std::istringstream in(text);
  for (std::string field; std::getline(in, field, separator);) row.push_back(field);
  return row;
}

inline std::string contents(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

// Without the header.
inline std::vector<Row> table(const std::filesystem::path& path) {
  std::vector<Row> rows;
  for (const std::string& line : fields(contents(path), '\n')) rows.push_back(fields(line, '\t'));
  rows.erase(rows.begin());
  return rows;
}

inline std::vector<int64_t> numbers(const std::string& text) {
  std::vector<int64_t> values;
  for (const std::string& field : fields(text, ',')) values.push_back(std::stoll(field));
  return values;
}

inline DType dtype_named(const std::string& name) { return *find_dtype(&DTypeInfo::name, name); }

// The sources are not stored, but follow from this rule.
inline std::string source_bytes(const std::vector<int64_t>& shape, int64_t width) {
  const uint64_t prime = width == 1 ? 251 : width == 2 ? 65521 : 4294967291;
  uint64_t count = 1;
  for (const int64_t dim : shape) count *= dim;
  std::string bytes;
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t bits = 1 + 2654435761 * i % prime;
    bytes.append(reinterpret_cast<const char*>(&bits), width);
  }
  return bytes;
}

inline bool layout_matches(const Row& row, const std::string& expected) {
  const Format from = *find_format(row[0]);
  const Format to = *find_format(row[1]);
  const DType dtype = dtype_named(row[2]);
  const bool unpacks = is_blocked(from);
  const std::vector<int64_t> plain = numbers(row[unpacks ? 5 : 3]);
  const Layout layout{unpacks ? from : to, unpacks ? to : from, static_cast<int16_t>(std::stoi(row[7])),
                      std::stoi(row[4])};
  if (!Storage::suits(layout, plain)) return false;
  const Storage storage(layout, plain);
  if (!std::ranges::equal(storage.shape(), numbers(row[unpacks ? 3 : 5]))) return false;

  std::vector<int64_t> strides(plain.size(), 1);
  for (size_t axis = plain.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * plain[axis];
  const std::string source = source_bytes(numbers(row[3]), size_of(dtype));
  std::string result(expected.size(), '\0');
  const auto run = [&](const Copy& part) { part(result.data(), source.data()); };
  if (unpacks)
    storage.unpacking({dtype, dtype}, strides, run);
  else
    storage.packing({dtype, dtype}, strides, {}, run);
  return result == expected;
}

inline Outcome check_layouts(const std::filesystem::path& folder) {
  Outcome outcome;
  for (const Row& row : table(folder / "index.tsv"))
    outcome.record(layout_matches(row, contents(folder / row[6])), row[6]);
  return outcome;
}

inline std::string cast_all(const std::string& source, DType from, DType to) {
  const int64_t count = std::ssize(source) / size_of(from);
  std::string result(count * size_of(to), '\0');
  copy({reinterpret_cast<std::byte*>(result.data()), to},
       {reinterpret_cast<const std::byte*>(source.data()), from}, {{count, {1}, {1}}});
  return result;
}

inline Outcome check_casts(const std::filesystem::path& folder) {
  Outcome outcome;
  // Enough copies of each value that some go through the vector code and some through its tail.
  const auto repeated = [](const std::string& hex, DType dtype) {
    const uint64_t bits = std::stoull(hex, nullptr, 16);
    std::string bytes;
    for (int i = 0; i < 35; ++i) bytes.append(reinterpret_cast<const char*>(&bits), size_of(dtype));
    return bytes;
  };
  for (const Row& row : table(folder / "casts/edges.tsv")) {
    const DType from = dtype_named(row[0]);
    const DType to = dtype_named(row[1]);
    outcome.record(cast_all(repeated(row[3], from), from, to) == repeated(row[4], to),
                   row[0] + " " + row[3] + " to " + row[1]);
  }

  std::string sweep;
  for (uint32_t i = 0; i < 24576; ++i) {
    const uint32_t bits = (i % 2 << 31) + 0x32000000 + 0x17000 * (i / 6) + i / 2 % 3 - 1;
    sweep.append(reinterpret_cast<const char*>(&bits), sizeof bits);
  }
  for (const std::string to : {"float16", "bfloat16"}) {
    const std::string name = "casts/float32-" + to + ".op.bin";
    outcome.record(cast_all(sweep, DType::f32, dtype_named(to)) == contents(folder / name), name);
  }
  return outcome;
}

}  // namespace omforge::golden
