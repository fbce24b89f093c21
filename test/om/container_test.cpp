#include "om/container.h"

#include <catch2/catch.hpp>

#include "om_files.h"

namespace omforge::om {
namespace {

using Catch::Contains;

const std::string small_file =
    container_bytes({{Partition::model_def, "graph"}, {Partition::weights, "123"}});

template <class File = Container>
std::string refusal(std::string_view bytes) {
  try {
    open_bytes<File>(bytes);
  } catch (const Error& error) {
    CHECK(error.code() == Code::unloadable_model);
    return error.what();
  }
  return "accepted";
}

std::vector<uint32_t> partition_numbers(const Container& container) {
  std::vector<uint32_t> numbers;
  for (const PartitionEntry& entry : container.models().front()) numbers.push_back(uint32_t(entry.type));
  return numbers;
}

TEST_CASE("a container gives back its payloads") {
  const auto container = open_bytes<Container>(small_file);
  CHECK(container.header().name == "model");
  CHECK(container.partition(Partition::model_def) == "graph");
  CHECK(container.partition(Partition::weights) == "123");
  CHECK(container.partition(Partition::tasks).empty());
}

TEST_CASE("the tables of several models are chained") {
  std::string bytes = small_file + container_bytes({{Partition::model_def, "second"}}).substr(256);
  store<uint32_t>(&bytes[156], 2);
  store<uint64_t>(&bytes[184], bytes.size() - 256);

  const auto container = open_bytes<Container>(bytes);
  CHECK(container.header().dynamic);
  CHECK(container.partition(Partition::model_def, 0) == "graph");
  CHECK(container.partition(Partition::model_def, 1) == "second");
}

TEST_CASE("what is not a whole .om file is refused with the reason") {
  CHECK_THAT(refusal(""), Contains("empty"));
  CHECK_THAT(refusal("PICO and more"), Contains("HiSilicon"));
  CHECK_THAT(refusal("PK\x03\x04 and more"), Contains("OM2"));
  CHECK_THAT(refusal("\x08\x07 an ONNX model"), Contains("not an .om file"));
  CHECK_THAT(refusal(small_file + "!"), Contains("too long"));
  CHECK_THAT(refusal(container_bytes({{Partition::weights, "123"}})), Contains("no graph"));
  CHECK_THAT(refusal<ModelFile>(small_file), Contains("cannot be parsed"));
  for (size_t size = 1; size < small_file.size(); ++size) {
    REQUIRE_THAT(refusal(small_file.substr(0, size)), Contains("truncated"));
  }
}

TEST_CASE("a table cannot reach beyond the file") {
  // The model count, the partition count, and the low and high halves of the first size.
  std::string bytes = small_file;
  store<uint32_t>(&bytes[GENERATE(156, 256, 280, 284)], 0xffffffff);
  CHECK_THAT(refusal(bytes), Contains("ends early"));
}

TEST_CASE("a missing .om file is unreadable, not damaged") {
  const ScratchFolder folder;
  const auto unreadable = [](const Error& error) { return error.code() == Code::unreadable_file; };
  CHECK_THROWS_MATCHES(Container::open(folder.path() / "none.om"), Error,
                       Catch::Predicate<Error>(unreadable));
}

TEST_CASE("compressed attributes are expanded") {
  Draft draft = sound_draft();
  draft.model_attr("om_compress_version").set_i(1);
  for (int i = 0; i < 200; ++i) {
    draft.model_attr("attr_name_enum").mutable_list()->add_s("name" + std::to_string(i));
    draft.model_attr("attrs_use_string_value").mutable_list()->add_b(i == 191);
  }
  draft.model_attr("attr_value_enum").mutable_list()->add_s("text");
  Attrs* attrs = draft.op("a").mutable_attr();
  set_attr(attrs, {"\0\x01", 2}).set_i(7);
  set_attr(attrs, {"\0\x41\x02", 3}).set_i(0);

  const ModelFile file = draft.open();
  const Attrs& read = file.def().graph(0).op(2).attr();
  CHECK(attr(read, "name0").i() == 7);
  CHECK(attr(read, "name191").s() == "text");
  CHECK_FALSE(has_attr(read, "name1"));

  SECTION("unless the name is unknown") { set_attr(attrs, {"\0\x7f\x7f", 3}).set_i(0); }
  SECTION("unless the value is unknown") { set_attr(attrs, {"\0\x41\x02", 3}).set_i(1); }
  CHECK_THAT(refusal<ModelFile>(draft.bytes()), Contains("dictionary lacks"));
}

TEST_CASE("each generation of the vendor's container is read", "[data]") {
  const auto oldest = Container::open(vendor_file("vanillacnn-310/vanillacnn.om"));
  CHECK(oldest.header().version == 0x10000000);
  CHECK(oldest.header().platform_version == "1.11.z.0");
  CHECK(oldest.header().table_bits == 32);
  CHECK(partition_numbers(oldest) == std::vector<uint32_t>{0, 1, 3, 2});

  const auto hisilicon = Container::open(vendor_file("nanotrack-optg/backT.om"));
  CHECK(partition_numbers(hisilicon) == std::vector<uint32_t>{8, 0, 1, 3, 2});
}

TEST_CASE("our header and table are the vendor's, byte for byte", "[data]") {
  int compared = 0;
  for (const auto& path : vendor_files()) {
    const ModelFile file = ModelFile::open(path);
    if (file.container().header().table_bits != 64) continue;
    std::vector<std::pair<Partition, int64_t>> sizes;
    for (const auto& entry : file.container().models().front()) sizes.emplace_back(entry.type, entry.size);
    INFO(path);
    CHECK(file.container().file()->bytes().starts_with(container_head(file.def().name(), sizes)));
    ++compared;
  }
  CHECK(compared > 0);
}

}  // namespace
}  // namespace omforge::om
