#include "om/check.h"

#include <catch2/catch.hpp>
#include <functional>
#include <limits>
#include <random>

#include "om/inspect.h"
#include "om/queries.h"
#include "om_files.h"
#include "support/text.h"

namespace omforge::om {
namespace {

using Catch::Contains;

constexpr int64_t input_place = Draft::zero_copy_start;
constexpr int64_t output_place = Draft::zero_copy_start + 512;
constexpr int64_t huge = std::numeric_limits<int64_t>::max();

std::string findings(Draft& draft) { return join(check(draft.open()), "\n"); }

// What check says of the sound draft after a change.
std::string after(const std::function<void(Draft&)>& change) {
  Draft draft = sound_draft();
  change(draft);
  return findings(draft);
}

// A draft that ends with its first computed op, "a" at offset 0.
Draft beginning() {
  Draft draft;
  draft.add_input("x", input_place);
  draft.add("Relu", "a", {"x"}, 0);
  return draft;
}

void finish(Draft& draft, const std::vector<std::string>& results) {
  draft.add("AddN", "y", results, output_place);
  draft.add("NetOutput", "out", {"y"});
}

TEST_CASE("check follows references") {
  CHECK(after([](Draft&) {}).empty());
  CHECK_THAT(after([](Draft& d) { d.op("b").set_input(0, "z:0"); }), Contains("no op produces"));
  CHECK_THAT(after([](Draft& d) { d.op("b").set_input(0, "a:1"); }), Contains("no op produces"));
  CHECK_THAT(after([](Draft& d) { d.op("b").set_input(0, "c:0"); }), Contains("not produced before"));
  CHECK_THAT(after([](Draft& d) { d.op("b").set_id(0); }), Contains("has its id"));
  CHECK_THAT(after([](Draft& d) { d.op("c").set_name("b"); }), Contains("same name"));
  CHECK_THAT(after([](Draft& d) { d.op("b").clear_output_i(); }), Contains("0 offsets"));
  CHECK_THAT(after([](Draft& d) { d.op("b").add_subgraph_name("g"); }), Contains("subgraph"));
  CHECK_THAT(after([](Draft& d) { d.ops().RemoveLast(); }), Contains("NetOutput"));
  CHECK_THAT(after([](Draft& d) { d.tasks.Clear(); }), Contains("no tasks"));
  CHECK_THAT(after([](Draft& d) { d.payloads[Partition::kernels] = "junk"; }), Contains("magic"));
}

TEST_CASE("check compares sizes and offsets") {
  const auto resize = [](int64_t length) {
    return [=](Draft& d) { d.op("c").mutable_output_desc(0)->mutable_shape()->set_dim(0, length); };
  };
  CHECK_THAT(after(resize(200)), Contains("needs 800 bytes"));
  CHECK_THAT(after(resize(huge)), Contains("needs"));
  CHECK_THAT(after(resize(-5)), Contains("negative dim"));
  CHECK_THAT(after([](Draft& d) { d.op("c").set_input_i(0, 2048); }), Contains("read at offset 2048"));
  CHECK_THAT(after([](Draft& d) { d.move_output("c", 1040); }), Contains("not aligned"));
  CHECK_THAT(after([](Draft& d) { d.move_output("c", 7680); }), Contains("zero-copy"));
  for (const int64_t offset : {Draft::arena_size, int64_t{-512}, huge}) {
    CHECK_THAT(after([&](Draft& d) { d.move_output("c", offset); }), Contains("outside the arena"));
  }
}

TEST_CASE("check places the constants") {
  CHECK(after([](Draft& d) { d.add_constant("equal", 512); }).empty());
  CHECK_THAT(after([](Draft& d) { d.add_constant("long", 0, 200); }), Contains("overlaps"));
  CHECK_THAT(after([](Draft& d) { d.add_constant("far", 2048); }), Contains("outside"));
  CHECK_THAT(after([](Draft& d) { d.op("b").clear_is_input_const(); }), Contains("not marked as constant"));
  CHECK_THAT(after([](Draft& d) { d.op("b").mutable_input_desc(1)->set_data_offset(0); }),
             Contains("read at offset 0"));
}

TEST_CASE("check compares the records with the graph") {
  Draft draft = sound_draft();
  Interface interface = interface_of(draft.def);
  draft.payloads[Partition::inout_info] = inout_info(interface.inputs, interface.outputs);
  CHECK(findings(draft).empty());

  interface.outputs[0].dims = {10, 10};
  draft.payloads[Partition::inout_info] = inout_info(interface.inputs, interface.outputs);
  CHECK_THAT(findings(draft), Contains("output 0 is recorded as"));
}

TEST_CASE("check finds overlaps") {
  CHECK_THAT(after([](Draft& d) { d.move_output("c", 0); }), Contains("still in use"));
  CHECK_THAT(after([](Draft& d) { d.move_output("c", 512); }), Contains("still in use"));  // its own input
  CHECK_THAT(after([](Draft& d) { d.move_output("y", 512); }), Contains("model input or output"));
  CHECK_THAT(after([](Draft& d) { d.move_output("y", input_place); }), Contains("model input or output"));
  CHECK(after([](Draft& d) { d.add("Slice", "empty", {"x"}, 0, 0); }).empty());
}

TEST_CASE("a view keeps its source alive") {
  Draft draft = beginning();
  draft.add("Reshape", "view", {"a"}, 0).mutable_output_desc(0)->set_reuse_input(true);
  draft.add("Relu", "b", {"x"}, 512);
  finish(draft, {"a", "view", "b"});
  CHECK(findings(draft).empty());

  SECTION("it must be marked") { draft.op("view").mutable_output_desc(0)->set_reuse_input(false); }
  SECTION("an op that changes the bytes is no view") { draft.op("view").set_type("Neg"); }
  SECTION("the view alone is enough") {
    draft.op("y").set_input(0, "view:0");
    draft.move_output("b", 0);
  }
  CHECK_THAT(findings(draft), Contains("still in use"));
}

TEST_CASE("the inputs of a concatenation in place are slices of its output") {
  Draft draft = beginning();
  draft.add("Relu", "b", {"x"}, 400);
  Attrs* attrs = draft.add("ConcatD", "both", {"a", "b"}, 0, 200).mutable_attr();
  set_attr(attrs, "_no_task").set_b(true);
  set_attr(attrs, "_no_padding_continuous_input").set_b(true);
  finish(draft, {"both"});
  CHECK(findings(draft).empty());

  draft.move_output("b", 416);
  CHECK_THAT(findings(draft), Contains("should start at 400"));
}

TEST_CASE("another stream may reuse bytes only after an event") {
  Draft draft = beginning();
  draft.add("Relu", "b", {"a"}, 512);
  draft.add("Send", "send", {});
  draft.add("Recv", "receive", {}).set_stream_id(1);
  draft.add_constant("w", 512);
  draft.add("Relu", "c", {"w"}, 0).set_stream_id(1);
  finish(draft, {"b", "c"});
  CHECK(findings(draft).empty());

  set_attr(draft.op("receive").mutable_attr(), "event_id").set_i(1);
  CHECK_THAT(findings(draft), Contains("still in use"));
}

TEST_CASE("bytes that were zeroed for an op are its own from then on") {
  Draft draft = beginning();
  pb::OpDef& cleaner = draft.add("MemSet", "clean", {});
  cleaner.add_workspace(1024);
  cleaner.add_workspace_bytes(512);
  draft.add("Relu", "b", {"a"}, 512);
  draft.add("Relu", "c", {"b"}, 0);
  draft.add("ReduceSumD", "sum", {"c"}, 1024).add_input("clean:-1");
  finish(draft, {"sum"});
  CHECK(findings(draft).empty());

  draft.move_output("b", 1024);
  CHECK_THAT(findings(draft), Contains("still in use"));
}

TEST_CASE("the program op aliases the outputs and the arena") {
  Draft draft = sound_draft();
  draft.ops().RemoveLast();
  pb::OpDef& program = draft.add("OmforgeProgram", "program", {"x", "w"}, output_place);
  Draft::add_output(program, 0, Draft::zero_copy_start / 4);
  set_attr(program.mutable_attr(), "kernelSo").set_s("library.so");
  draft.add("NetOutput", "out", {"y"});
  draft.payloads[Partition::aicpu_kernels] = kernel_store({{{"program", "code"}}});
  draft.tasks.Clear();
  pb::KernelContext& context = *draft.tasks.add_task()->mutable_kernel()->mutable_context();
  context.set_kernel_type(7);
  context.set_op_index(program.id());
  CHECK(findings(draft).empty());

  draft.payloads.erase(Partition::aicpu_kernels);
  program.set_output_i(0, 512);
  program.set_output_i(1, 4096);
  CHECK_THAT(findings(draft), Contains("library") && Contains("neither a model output") &&
                                  Contains("outside the arena") && Contains("covers the arena"));
}

TEST_CASE("check agrees with a comparison of every pair of tensors") {
  struct Tensor {
    Range bytes;
    int last_use;
  };
  std::mt19937 random(2);
  int sound = 0;
  for (int round = 0; round < 300; ++round) {
    Draft draft;
    draft.add_input("x", input_place);
    std::vector<Tensor> tensors;
    for (int step = 0; step < 5; ++step) {
      const int source = step == 0 ? -1 : static_cast<int>(random() % step);
      const int64_t offset = 512 * static_cast<int64_t>(random() % 10);
      const int64_t length = 1 + static_cast<int64_t>(random() % 250);
      const auto& op =
          draft.add("Op", std::to_string(step), {source < 0 ? "x" : std::to_string(source)}, offset, length);
      if (source >= 0) tensors[source].last_use = step;
      tensors.push_back({{offset, offset + op.output_desc(0).size()}, step});
    }
    finish(draft, {"4"});

    bool overlap = false;
    for (int old = 0; old < 5; ++old) {
      for (int step = old + 1; step <= tensors[old].last_use; ++step) {
        const Range a = tensors[old].bytes;
        const Range b = tensors[step].bytes;
        overlap |= a.begin < b.end && b.begin < a.end;
      }
    }
    REQUIRE(findings(draft).empty() == !overlap);
    sound += overlap ? 0 : 1;
  }
  CHECK((sound > 30 && sound < 270));
}

TEST_CASE("damage to any byte is survived, and often noticed") {
  Draft draft = sound_draft();
  const Interface interface = interface_of(draft.def);
  draft.payloads[Partition::inout_info] = inout_info(interface.inputs, interface.outputs);
  const std::string whole = draft.bytes();
  std::mt19937 random(3);
  int noticed = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string bytes = whole;
    bytes[at] = static_cast<char>(random());
    try {
      const auto file = open_bytes<ModelFile>(bytes);
      noticed += check(file).empty() ? 0 : 1;
      inspect_json(file);
    } catch (const Error& error) {
      REQUIRE(error.code() == Code::unloadable_model);
    }
  }
  CHECK(noticed > 100);
}

TEST_CASE("the vendor's files pass, until an output is put on its op's input", "[data]") {
  const auto files = vendor_files();
  REQUIRE_FALSE(files.empty());
  for (const auto& path : files) {
    INFO(path);
    const ModelFile file = ModelFile::open(path);
    CHECK(join(check(file), "\n").empty());

    Draft draft(file);
    const auto reads_the_arena = [](const pb::OpDef& op) {
      return op.input_i_size() > 0 && op.output_i_size() == 1 &&
             !(op.is_input_const_size() > 0 && op.is_input_const(0));
    };
    const auto middle = draft.ops().begin() + draft.ops().size() / 2;
    const pb::OpDef& victim = *std::find_if(middle, draft.ops().end(), reads_the_arena);
    draft.move_output(victim.name(), victim.input_i(0));
    CHECK_THAT(findings(draft), Contains("overlaps"));
  }
}

TEST_CASE("check misses none of the vendor's kernels", "[data]") {
  const auto name =
      GENERATE("vanillacnn-310/vanillacnn.om", "nms-310/model.om", "lanenet-310b4/my_122_anenet.om");
  Draft draft(ModelFile::open(vendor_file(name)));
  std::string& store = draft.payloads[Partition::kernels];
  store = kernel_store(std::span<const KernelRecord>(read_kernel_store(store)).subspan(1));
  CHECK_THAT(findings(draft), Contains("is not in the file"));
}

}  // namespace
}  // namespace omforge::om
