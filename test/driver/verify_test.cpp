#include <catch2/catch.hpp>
#include <cmath>
#include <random>

#include "driver/verify/closeness.h"
#include "driver/verify/repair.h"

namespace omforge {
namespace {

Tensor tensor_of(const Floats& values) {
  const Tensor tensor(DType::f32, {std::ssize(values)});
  std::ranges::copy(values, reinterpret_cast<float*>(tensor.data.get()));
  return tensor;
}

Sketch sketch_of(const Floats& values) {
  Sketch sketch;
  sketch.add(tensor_of(values));
  return sketch;
}

TEST_CASE("closeness is the relative distance, less a floor") {
  const Closeness found = closeness(tensor_of({3, 4, 1}), tensor_of({3, 4, 0}));
  CHECK(found.error == Approx((1 - 1e-6 * std::sqrt(3)) / 5));
  CHECK(found.cosine == Approx(5 / std::sqrt(26)));
  CHECK(found.largest_difference == 1);
  CHECK(closeness(tensor_of({1e-7F}), tensor_of({0})).error == 0);
  CHECK(closeness(tensor_of({NAN, INFINITY, 1}), tensor_of({NAN, INFINITY, 1})).error == 0);
  for (const float wrong : {NAN, -INFINITY, 1.0F})
    CHECK_FALSE(Tolerance{1e9}.allows(closeness(tensor_of({wrong}), tensor_of({INFINITY}))));
  CHECK_FALSE(Tolerance{1e9}.allows(closeness(tensor_of({1, 1}), tensor_of({1}))));
}

TEST_CASE("whole numbers must be equal, even beyond a double's digits") {
  const Tensor a(DType::i64, {1}), b(DType::i64, {1});
  store(a.data.get(), int64_t{1} << 60);
  store(b.data.get(), (int64_t{1} << 60) + 1);
  CHECK_FALSE(Tolerance{1}.allows(closeness(a, b)));
  CHECK(Tolerance{0}.allows(closeness(a, a)));
}

TEST_CASE("sketches keep distances, whether one element differs, a column or all") {
  std::mt19937 random(3);
  std::normal_distribution<float> normal;
  for (const size_t size : {100, 4096, 50'000}) {
    for (const size_t step : {size_t{1}, size_t{256}, size}) {
      Floats want(size);
      for (float& value : want) value = normal(random);
      Floats got = want;
      for (size_t i = 7; i < size; i += step) got[i] += 0.5F;
      CHECK(sketch_of(got).error_from(sketch_of(want)) ==
            Approx(closeness(tensor_of(got), tensor_of(want)).error).epsilon(0.15));
    }
  }
}

TEST_CASE("sketches hold the largest floats, and small ones") {
  for (const float size : {-std::numeric_limits<float>::max(), 1e-2F}) {
    const Floats want(50'000, size), got(50'000, size / 2);
    CHECK(sketch_of(got).error_from(sketch_of(want)) == Approx(0.5).epsilon(0.15));
    CHECK(sketch_of(want).error_from(sketch_of(want)) == 0);
  }
}

TEST_CASE("the search finds exactly the items that are needed, with few questions") {
  std::mt19937 random(4);
  Strings items;
  for (int i = 0; i < 1000; ++i) items.push_back(std::to_string(i));
  for (int count = 1; count <= 6; ++count) {
    Strings needed;
    std::ranges::sample(items, std::back_inserter(needed), count, random);
    int questions = 0;
    const auto enough = [&](const Strings& set) {
      ++questions;
      return std::ranges::all_of(needed, [&](const auto& item) { return std::ranges::count(set, item) > 0; });
    };
    CHECK(smallest_sufficient(items, 400, enough) == needed);
    CHECK(questions <= 12 + 22 * count);
    CHECK(enough(smallest_sufficient(items, 3, enough).value()));
  }
  CHECK_FALSE(smallest_sufficient(items, 400, [](const Strings&) { return false; }));
  CHECK_FALSE(smallest_sufficient({}, 400, [](const Strings&) { return true; }));
}

}  // namespace
}  // namespace omforge
