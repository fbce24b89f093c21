#include "om/records.h"

#include <catch2/catch.hpp>
#include <random>

#include "om_files.h"

namespace omforge::om {
namespace {

Interface random_interface(std::mt19937& random) {
  const auto numbers = [&](size_t count) {
    std::vector<int64_t> values(count);
    for (int64_t& value : values) value = static_cast<int64_t>(random() % 1000) - 1;
    return values;
  };
  const auto name = [&] { return std::string(random() % 9, static_cast<char>(random())); };

  Interface interface;
  for (std::vector<PortRecord>* ports : {&interface.inputs, &interface.outputs}) {
    ports->resize(random() % 4);
    for (PortRecord& port : *ports) {
      port = {name(), int64_t(random()) << 8, int(random() % 50), int(random() % 30), numbers(random() % 5)};
    }
  }
  Gears& gears = interface.gears;
  gears.kind = static_cast<GearKind>(random() % 4);
  for (int gear = 0; gear < 3 && gears.kind != GearKind::none; ++gear) {
    gears.values.push_back(numbers(static_cast<size_t>(gears.kind)));  // one, two or three values
    gears.output_shapes.push_back(name());
    gears.input_order.push_back(name());
  }
  return interface;
}

TEST_CASE("records of inputs, outputs and gears read back as written") {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const Interface interface = random_interface(random);
    const std::string payload = inout_info(interface.inputs, interface.outputs, interface.gears);
    REQUIRE(read_inout_info(payload) == interface);
    if (!payload.empty()) REQUIRE_THROWS_AS(read_inout_info(payload.substr(0, payload.size() - 1)), Error);
  }
}

TEST_CASE("a kernel store reads back as written, unless it is damaged") {
  const std::vector<KernelRecord> kernels = {{"first", "code"}, {"second", {"\0\1", 2}}};
  const std::string payload = kernel_store(kernels);
  CHECK(read_kernel_store(payload) == kernels);
  CHECK_THROWS_WITH(read_kernel_store(payload.substr(0, 15)), Catch::Contains("ends early"));
  CHECK_THROWS_WITH(read_kernel_store(payload.substr(1)), Catch::Contains("magic"));
}

TEST_CASE("the vendor's records are written again byte for byte", "[data]") {
  const auto files = vendor_files();
  REQUIRE_FALSE(files.empty());
  for (const auto& path : files) {
    INFO(path);
    const Container container = Container::open(path);
    const std::string_view records = container.partition(Partition::inout_info);
    const Interface interface = read_inout_info(records);
    CHECK(inout_info(interface.inputs, interface.outputs) == records);

    const std::string_view store = container.partition(Partition::kernels);
    const std::vector<KernelRecord> kernels = read_kernel_store(store);
    CHECK((kernel_store(kernels) == store));
    CHECK(std::ranges::all_of(kernels,
                              [](const auto& kernel) { return kernel.binary.starts_with("\177ELF"); }));
  }
}

}  // namespace
}  // namespace omforge::om
