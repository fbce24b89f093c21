#include "om/shared_parser.h"

#include <catch2/catch.hpp>
#include <random>

#include "om_files.h"

namespace omforge::om {
namespace {

// What a parser made of the bytes, encoded again.
std::optional<std::string> by_generated_code(const std::string& bytes) {
  pb::ModelDef model;
  return model.ParseFromString(bytes) ? std::optional(model.SerializeAsString()) : std::nullopt;
}

std::optional<std::string> with_sharing(const std::string& bytes) {
  google::protobuf::Arena arena;
  pb::ModelDef& model = *google::protobuf::Arena::CreateMessage<pb::ModelDef>(&arena);
  return parse_sharing(bytes, model) ? std::optional(model.SerializeAsString()) : std::nullopt;
}

TEST_CASE("an op's input and its producer's output are parsed once") {
  const ModelFile file = sound_draft().open();
  const pb::GraphDef& graph = file.def().graph(0);
  CHECK(&graph.op(3).input_desc(0) == &graph.op(2).output_desc(0));
  CHECK(&graph.op(3).input_desc(1) != &graph.op(2).output_desc(0));
}

// It may refuse a little more, such as protobuf's groups, which no .om file has.
TEST_CASE("what is parsed with sharing is what the generated code parses") {
  const std::string sound = sound_draft().def.SerializeAsString();
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = sound;
    for (int changes = round % 3; changes > 0; --changes)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    const std::optional<std::string> ours = with_sharing(bytes);
    if (!ours) continue;
    ++accepted;
    REQUIRE(ours == by_generated_code(bytes));
  }
  CHECK(accepted > 1500);
}

TEST_CASE("the vendor's graphs are the same with sharing", "[data]") {
  for (const std::filesystem::path& path : vendor_files()) {
    const std::string bytes(Container::open(path).partition(Partition::model_def));
    const bool same = with_sharing(bytes).value() == by_generated_code(bytes).value();
    CHECK(same);
  }
}

TEST_CASE("a compressed attribute counts for each op that shares it") {
  Draft draft = sound_draft();
  draft.model_attr("om_compress_version").set_i(1);
  draft.model_attr("attr_name_enum").mutable_list()->add_s("long");
  draft.model_attr("attrs_use_string_value").mutable_list()->add_b(true);
  draft.model_attr("attr_value_enum").mutable_list()->add_s(std::string(1 << 20, 'x'));
  const auto add_ops = [&](int count) {
    for (int i = 0; i < count; ++i)
      set_attr(draft.add("Relu", "more", {}).mutable_attr(), std::string("\0\1", 2)).set_i(0);
  };
  add_ops(2);
  CHECK(attr(draft.open().def().graph(0).op().rbegin()->attr(), "long").s().size() == 1 << 20);
  add_ops(3000);
  CHECK_THROWS_WITH(draft.open(), Catch::Contains("expand to more"));
}

}  // namespace
}  // namespace omforge::om
