#include "ir/dim.h"

#include <catch2/catch.hpp>
#include <random>

#include "support/error.h"

namespace omforge {
namespace {

const Dim n = Dim::symbol("n");
const Dim h = Dim::symbol("h");

TEST_CASE("equal expressions compare equal") {
  CHECK((n + 1) * (n - 1) == n * n - 1);
  CHECK(n * h * 12 / (h * 4) == n * 3);
  CHECK((h * 2 + 3) / 2 == h + 1);
  CHECK((h + 3) / 2 == (h + 1) / 2 + 1);
  CHECK((n + h) / (h + n) == 1);
  CHECK((n - n).known());
  CHECK(n / 2 != h / 2);
  CHECK((n * h * 2 - h + 1).str() == "2*h*n-h+1");
}

TEST_CASE("integers divide downwards, and do not overflow silently") {
  CHECK(Dim(-7) / 2 == -4);
  CHECK_THROWS_AS(Dim(INT64_MAX) + 1, Error);
  CHECK_THROWS_AS(n / 0, Error);
  CHECK_THROWS_AS(n.value(), Error);
}

TEST_CASE("random expressions obey the laws of a ring") {
  std::mt19937 random(4);
  const auto any = [&] {
    return n * (random() % 3) + h * n * (random() % 2) + static_cast<int64_t>(random() % 7) - 3;
  };
  for (int round = 0; round < 200; ++round) {
    const Dim a = any();
    const Dim b = any();
    const Dim c = any();
    REQUIRE(a * (b + c) == c * a + b * a);
    REQUIRE(a * h * 6 / (h * 3) == a + a);
  }
}

}  // namespace
}  // namespace omforge
