#include "ops/padding.h"

#include <catch2/catch.hpp>
#include <cstring>

namespace omforge {
namespace {

struct Inner {
  bool flag;
  double number;
};

struct Outer {
  int64_t long_array[20];
  uint8_t after_it = 7;
  Inner inner[2];
  float last;
};

TEST_CASE("a struct's bytes keep its members and lose its padding") {
  Outer value;
  std::memset(static_cast<void*>(&value), 0xa5, sizeof value);

  BytesOf<Outer> want{};
  const auto keep = [&](size_t offset, size_t size) { std::memset(&want[offset], 0xa5, size); };
  keep(offsetof(Outer, long_array), sizeof value.long_array);
  keep(offsetof(Outer, after_it), 1);
  for (const size_t start : {offsetof(Outer, inner), offsetof(Outer, inner) + sizeof(Inner)}) {
    keep(start + offsetof(Inner, flag), 1);
    keep(start + offsetof(Inner, number), sizeof(double));
  }
  keep(offsetof(Outer, last), sizeof(float));
  CHECK(clean_bytes(value) == want);
}

}  // namespace
}  // namespace omforge
