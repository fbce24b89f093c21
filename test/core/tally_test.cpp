#include "core/tally.h"

#include <bit>
#include <catch2/catch.hpp>
#include <cmath>
#include <random>

#include "targets.h"

namespace omforge {
namespace {

TEST_CASE("a tally counts the finite floats that are not zero") {
  on_each_target([] {
    std::mt19937 random(1);
    Tally got, want;
    for (const size_t count : {Tally::block, 5 * Tally::block, Tally::most_values}) {
      std::vector<float> values(count);
      for (float& value : values) {
        const float rare[] = {0, -0.0F, INFINITY, -INFINITY, NAN, 3.4e38F};
        value = random() % 4 == 0 ? rare[random() % std::size(rare)]
                                  : std::bit_cast<float>(static_cast<uint32_t>(random()));
        if (value == 0 || !std::isfinite(value)) continue;
        const auto bits = std::bit_cast<int32_t>(std::abs(value));
        want = {want.count + 1, want.sum_of_bits + bits, std::min(want.least, bits),
                std::max(want.peak, bits)};
      }
      got.add(values);
      CHECK(std::tie(got.count, got.sum_of_bits, got.least, got.peak) ==
            std::tie(want.count, want.sum_of_bits, want.least, want.peak));
    }
  });
}

}  // namespace
}  // namespace omforge
