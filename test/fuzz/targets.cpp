// What each of the fuzzer's targets does with an input.
#include <cstdio>

#include "driver/batch/job_list.h"
#include "driver/diff.h"
#include "driver/job/job.h"
#include "driver/page/page.h"
#include "driver/run/run_model.h"
#include "fuzz.h"
#include "om/check.h"
#include "om/inspect.h"
#include "support/output_file.h"
#include "support/parallel.h"
#include "support/text.h"
#include "tensor/npy.h"
#include "tensor/npz.h"

namespace omforge::fuzz {
namespace {

Text next_part(Text& input) {
  const Text part = input.substr(0, input.find(separator));
  input.remove_prefix(std::min(input.size(), part.size() + separator.size()));
  return part;
}

// What we wrote must pass our check, and load.
void read_back(const std::filesystem::path& path) try {
  const om::ModelFile file = om::ModelFile::open(path);
  const Strings faults = om::check(file);
  require(faults.empty(), "{}", join(faults, "; "));
  om::load_model(file);
} catch (const Error& error) {
  fail(Code::internal, "the output is unsound: {}", error.headline());
}

// The input's flags come first and may name no file, so that it chooses nothing to write or run.
void convert(Text flags, const Strings& fixed) {
  Job job{.messages = {[](Text) {}}};
  Strings words = split_words(flags);
  words.insert(words.begin(), {"--soc_version=Ascend310B4", "--kernels=aicpu"});
  job.read("omforge", words);
  Arguments& given = job.arguments;
  std::erase_if(given.known, [](const Argument& argument) {
    return argument.flag->takes.is_path() || argument.flag->name.starts_with("verify") ||
           is_among(argument.flag->name, "log|jobs|framework");
  });
  if (given["kernels"] != "none") given.set("kernels", "aicpu");
  given.set("output", "out");
  for (const Argument& argument : read_arguments(fixed).known) given.set(argument.flag->name, argument.value);
  job.run();
  const Paths& files = job.report.files;
  if (!files.empty() && files.back().extension() == ".om") read_back(files.back());
}

template <int Framework>
void model(Text input) {
  const Text flags = next_part(input);
  Strings fixed{"--model=model", fmt::format("--framework={}", Framework)};
  if (Framework == 0) {
    write_file("model", next_part(input));
    write_file("weights", input);
    fixed.emplace_back("--weight=weights");
  } else {
    write_file("model", input);
  }
  convert(flags, fixed);
}

Strings sample_flags() {
  return {"--model=" OMFORGE_SOURCE_ROOT "/samples/classifier.onnx", "--framework=5"};
}

void options(Text input) { convert(input, sample_flags()); }

// The parts are the name of a flag that takes a text file, more flags, and that file.
void config(Text input) {
  const Text name = next_part(input);
  const auto flag = std::ranges::find(flags(), name, &Flag::name);
  if (flag == flags().end() || flag->takes.kind != Takes::config) return;
  const Text more = next_part(input);
  write_file("config", input);
  Strings fixed = name == "singleop" ? Strings{} : sample_flags();
  const std::string word = fmt::format("--{}=config", name);
  // These two can name files. So the jobs are only read, and the options are sifted like any flags.
  if (name == "batch") return void(batch::read_jobs("omforge", read_arguments(Strings{word}), {}));
  if (name == "raw_ge_options") return convert(fmt::format("{} {}", word, more), fixed);
  fixed.push_back(word);
  convert(more, fixed);
}

// The second part is an ONNX model for them.
void rules(Text input) {
  write_file("rules", next_part(input));
  write_file("model", input);
  convert("", {"--model=model", "--framework=5", "--rules=rules"});
}

// Only a model that is small and has no loop, since a valid one may take any time.
void run_if_quick(const om::LoadedModel& model) {
  constexpr int64_t most_bytes = 1 << 16;
  bool quick = !model.varies && model.plan.memory_size <= most_bytes;
  for_each_node(model.graph, [&](const Node& node) {
    quick = quick && node.op->name != "While" && std::ranges::all_of(node.outputs, [](const Value& output) {
              return output.type.fixed() && output.type.byte_size() <= most_bytes;
            });
  });
  if (!quick) return;
  std::vector<Tensor> inputs;
  for (const Value* input : model.graph.inputs()) {
    const Tensor& tensor = inputs.emplace_back(input->type.dtype, input->type.sizes());
    std::fill_n(tensor.data.get(), tensor.byte_size(), std::byte{0});
  }
  run_model(model, inputs);
}

// As separate commands would be: a refusal by one does not stop the next.
void each(std::initializer_list<std::function<void()>> commands) {
  for (const auto& command : commands) {
    try {
      command();
    } catch (const Error& error) {
      if (error.code() == Code::internal) throw;
    }
  }
}

void om_file(Text input) {
  write_file("model.om", input);
  const om::ModelFile file = om::ModelFile::open("model.om");
  each({[&] { om::check(file); }, [&] { om::inspect_text(file); }, [&] { om::inspect_json(file); },
        [&] { differences(file, file, /*all=*/true); }, [&] { write_report("out.html", file, nullptr); },
        [] { convert("", {"--mode=1", "--om=model.om", "--json=out.json"}); },
        [] { convert("", {"--mode=6", "--om=model.om"}); }});
  run_if_quick(om::load_model(file));
}

void array(Text input) {
  if (is_npy(input)) {
    parse_npy(input, "input");
  } else {
    write_file("input.npz", input);
    read_npz("input.npz");
  }
}

}  // namespace

Target target_named(Text name) {
  const std::map<Text, Target> targets{{"onnx", model<5>}, {"caffe", model<0>}, {"tensorflow", model<3>},
                                       {"air", model<1>},  {"om", om_file},     {"npy", array},
                                       {"rules", rules},   {"config", config},  {"options", options}};
  limit_workers(1);
  if (targets.contains(name)) return targets.at(name);
  fmt::print(stderr, "The targets are {}\n",
             join(targets, ", ", [](const auto& entry) { return entry.first; }));
  std::exit(2);
}

bool try_input(Target target, Text input) {
  try {
    target(input);
    return true;
  } catch (const std::exception&) {
    const Error error = current_error();
    if (error.code() != Code::internal) return false;
    fmt::print(stderr, "ERROR: {}", error.report());
    std::abort();
  }
}

}  // namespace omforge::fuzz
