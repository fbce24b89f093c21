#include "driver/handover/cache_key.h"

#include <set>

#include "device/vendor.h"
#include "driver/handover/vendor_command.h"
#include "driver/job/job_files.h"
#include "ir/scanner.h"
#include "support/config_file.h"
#include "support/environment.h"
#include "support/folders.h"
#include "support/hash.h"
#include "support/mapped_file.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

// A toolkit's large binaries are told apart by size and time, so that a hit stays quick.
constexpr uint64_t largest_toolkit_file_read = 1 << 20;

// Adds a file, or the files under a folder, but not where they are.
void add_contents(Hash& hash, const fs::path& path, uint64_t largest_read = UINT64_MAX) {
  const auto add_file = [&](const fs::path& file) {
    const uint64_t size = file_size(file);
    if (size <= largest_read) {
      hash.add(MappedFile::open(file)->bytes());
    } else {
      hash.add(fmt::format("{} bytes at {}", size, last_write_time(file).time_since_epoch().count()));
    }
  };
  std::error_code absent;
  if (is_regular_file(path, absent)) add_file(path);
  for (const fs::path& name : files_under(path)) {
    if (std::ranges::count(name, "__pycache__") > 0) continue;  // the compiler writes these itself
    hash.add(name.native());
    add_file(path / name);
  }
  hash.add("end");
}

void add_compiler(Hash& hash, const fs::path& atc) {
  hash.add(OMFORGE_VERSION).add(canonical(atc).native());
  for (const fs::path& part : vendor_installation(atc)) add_contents(hash, part, largest_toolkit_file_read);
  for (const char* name : steering_variables) hash.add(environment(name));
}

void add_flags(Hash& hash, const Arguments& given) {
  for (const Flag& flag : flags()) {
    const Takes::Kind kind = flag.takes.kind;
    const std::string_view value = given[flag.name];
    // Here auto and vendor mean the same.
    if (value.empty() || !flag.shapes_result() || flag.name == "kernels") continue;
    hash.add(flag.name);
    if (kind == Takes::config) hash.add(join(config_lines(value), "\n"));
    if (kind == Takes::data) add_contents(hash, value);
    if (!flag.takes.is_path()) hash.add(value);
  }
  // An entry has such a file only if it was asked for.
  std::set<std::string_view> asked_for;
  for (const Argument& destination : side_destinations(given)) asked_for.insert(destination.flag->name);
  for (const std::string_view name : asked_for) hash.add(name);
  for (const std::string& word : given.unknown) add_contents(hash.add(word), path_in_unknown_word(word));
  // The model refers to its weight files by a name that follows its own.
  if (flag_named("external_weight").needs_vendor(given["external_weight"])) {
    hash.add(fs::path(given["output"]).filename().native());
  }
}

void add_structure(Hash& hash, const Graph& graph) {
  const auto source = [](const Value* input) { return input != nullptr ? std::to_string(input->id) : ""; };
  const auto type = [](const Value& output) { return output.type.str(); };
  for (const Node& node : graph) {
    hash.add(node.op->name).add(node.weight ? "" : node.name).add(join(node.attrs, " ", spell));
    hash.add(join(node.inputs(), " ", source)).add(join(node.outputs, " ", type));
  }
  for (const Graph::OutputName& output : graph.output_names) hash.add(output.node).add(output.tensor);
}

void add_model_files(Hash& hash, const Arguments& given) {
  if (!given.has("model")) return;
  hash.add(MappedFile::open(given["model"])->bytes());
  add_contents(hash, given["weight"]);
  for (const fs::path& file : weights_beside_model(given)) add_contents(hash, file);
}

}  // namespace

CacheKey cache_key(const Options& options, const Study& study) {
  Hash network;
  add_compiler(network, *options.vendor_atc);
  add_flags(network, options.arguments);
  if (study.model) add_structure(network, study.model->graph);
  for (const std::string& node : study.protection.nodes) network.add(node);

  Hash weights;
  add_model_files(weights, options.arguments);
  return {network.hex(), weights.hex()};
}

}  // namespace omforge
