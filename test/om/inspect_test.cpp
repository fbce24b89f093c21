#include "om/inspect.h"

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "om/records.h"
#include "om_files.h"

namespace omforge::om {
namespace {

using Catch::Contains;
using nlohmann::json;

json facts_of(const ModelFile& file) { return json::parse(inspect_json(file)); }

TEST_CASE("inspect describes a file without device code") {
  const ModelFile file = sound_draft().open();
  const json facts = facts_of(file);
  CHECK(facts["inputs"] ==
        R"([{"name":"x", "dtype":"float32", "format":"ND", "dims":[100], "size":400}])"_json);
  CHECK(facts["outputs"][0]["name"] == "output_0_y_0");
  CHECK(facts["gears"] == json::array());
  CHECK(facts["memory_size"] == Draft::arena_size);
  CHECK(facts["operators"]["Relu"] == 2);
  CHECK(facts["device_code"] == "none");
  CHECK_THAT(inspect_text(file), Contains("x: float32 ND [100], 400 bytes") && Contains("device code  none"));
}

TEST_CASE("a stated size does not overflow when the parts' are added") {
  Draft draft = sound_draft();
  draft.model_attr("weight_size").set_i(INT64_MAX);
  const std::string model = draft.bytes().substr(container_header("model", 0).size());
  const std::string two =
      container_header("model", 2 * std::ssize(model), 2, /*dynamic=*/true) + model + model;
  CHECK(facts_of(open_bytes<ModelFile>(two))["weight_size"] == INT64_MAX);
}

TEST_CASE("inspect finds gears and our kernels") {
  Draft draft = sound_draft();
  Attrs* selector = draft.add("Case", "gears", {}).mutable_attr();
  set_attr(selector, "_batch_num").set_i(2);
  set_attr(selector, "mbatch_dynamic_type").set_i(1);
  set_attr(selector, "_pred_value_0").mutable_list()->add_i(1);
  set_attr(selector, "_pred_value_1").mutable_list()->add_i(8);
  draft.payloads[Partition::aicpu_kernels] = kernel_store({{{"program", "library"}}});

  const ModelFile file = draft.open();
  CHECK(facts_of(file)["gears"] == "[[1], [8]]"_json);
  CHECK(facts_of(file)["device_code"] == "aicpu");
  CHECK_THAT(inspect_text(file), Contains("batch: 1; 8") && Contains("custom AI CPU kernels"));
}

TEST_CASE("inspect is safe with any bytes in a name") {
  Draft draft = sound_draft();
  draft.op("x").set_name("\x1b[2J\xff");
  const ModelFile file = draft.open();
  CHECK(facts_of(file)["inputs"][0]["name"] == "\x1b[2J\uFFFD");
  CHECK_THAT(inspect_text(file), Contains("\\x1b[2J") && !Contains("\x1b"));
}

TEST_CASE("inspect shows the vendor's files", "[data]") {
  for (const auto& path : vendor_files()) {
    INFO(path);
    const ModelFile file = ModelFile::open(path);
    const json facts = facts_of(file);
    CHECK(facts["device_code"] == "vendor");
    CHECK(facts_of(open_to_inspect(path)) == facts);
    CHECK(facts["file_size"] == std::filesystem::file_size(path));
    CHECK_THAT(inspect_text(file), Contains(facts.at("outputs").at(0).at("name").get<std::string>()));
  }

  const json lanenet = facts_of(ModelFile::open(vendor_file("lanenet-310b4/my_122_anenet.om")));
  CHECK(lanenet["chip"] == "Ascend310B4");
  CHECK(lanenet["inputs"][0]["name"] == "input_image");
  CHECK(lanenet["inputs"][0]["dims"] == json{1, 3, 256, 512});
  CHECK(lanenet["outputs"].size() == 2);

  // This one has no records, so the graph answers.
  const json aipp = facts_of(ModelFile::open(vendor_file("minifasnet-310-aipp/2.7_80x80_MiniFASNetV2.om")));
  CHECK(aipp["inputs"] ==
        R"([{"name":"data", "dtype":"uint8", "format":"NHWC", "dims":[1,80,80,3], "size":9600}])"_json);
}

}  // namespace
}  // namespace omforge::om
