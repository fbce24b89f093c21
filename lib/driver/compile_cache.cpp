#include "driver/compile_cache.h"

#include <charconv>

#include "device/refit/refit.h"
#include "support/environment.h"
#include "support/mapped_file.h"
#include "support/output_file.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

constexpr int64_t usual_megabytes = 500;
constexpr size_t most_refits_tried = 3;

// An entry holds the workspace's results, some notes, and the model that a refit needs for comparison.
constexpr const char* source_folder = "source";

bool is_cacheable(const Options& options) {
  const Arguments& given = options.arguments;
  // Debugging files are the purpose of such a run, and the last two configs name files that we cannot follow.
  return is_among(given["op_compiler_cache_mode"], "enable|force") && options.compiles() &&
         !wants_kernel_files(given) && environment("DUMP_GE_GRAPH").empty() && !given.has("raw_ge_options") &&
         !given.has("compression_optimize_conf");
}

fs::path cache_folder(const Arguments& given) {
  if (given.has("op_compiler_cache_dir")) return given["op_compiler_cache_dir"];
  if (!environment("ASCEND_CACHE_PATH").empty()) return environment("ASCEND_CACHE_PATH");
  if (environment("HOME").empty()) fail(Code::bad_value, "neither --op_compiler_cache_dir nor HOME is set");
  return fs::path(environment("HOME")) / "atc_data";
}

uint64_t size_limit(Messages& messages) {
  const std::string_view text = trim(environment("ASCEND_MAX_OP_CACHE_SIZE"));
  if (text == "-1") return UINT64_MAX;
  uint32_t megabytes = usual_megabytes;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), megabytes);
  if (!text.empty() && (error != std::errc{} || end != text.end())) {
    megabytes = usual_megabytes;
    messages.warn("ASCEND_MAX_OP_CACHE_SIZE={} is not a number of MB, so the limit is {}", text, megabytes);
  }
  return uint64_t{megabytes} << 20;
}

}  // namespace

bool wants_kernel_files(const Arguments& given) {
  return given.has("op_debug_config") || is_among(given["op_debug_level"], "1|2|3|4");
}

template <class Work>
void CompileCache::guarded(const Work& work) {
  try {
    work();
  } catch (const std::exception&) {
    messages_.warn("the compile cache was not used: {}", current_error().headline());
    cache_.reset();
  }
}

CompileCache::CompileCache(const Options& options, const Study& study, const Workspace& workspace,
                           Messages& messages)
    : options_(options), study_(study), workspace_(workspace), messages_(messages) {
  if (!is_cacheable(options)) return;
  guarded([&] {
    key_ = cache_key(options, study);
    cache_.emplace(cache_folder(options.arguments), size_limit(messages));
    log::info("the cache key is {}", key_.text());
  });
}

std::optional<Compilation> CompileCache::fetch() {
  std::optional<Compilation> found;
  if (!cache_ || options_.arguments["op_compiler_cache_mode"] == "force") return found;
  guarded([&] {
    found = unpack(key_.text(), /*with_source=*/false);
    if (found || options_.arguments["cache_refit"] != "true" || !study_.model) return;
    const std::vector<std::string> keys = cache_->keys_starting(key_.network);
    for (size_t i = 0; !found && i < std::min(keys.size(), most_refits_tried); ++i)
      found = refit_entry(keys[i]);
  });
  return found;
}

std::optional<Compilation> CompileCache::unpack(const std::string& key, bool with_source) const {
  workspace_.clear_results();
  if (!cache_->fetch(key, workspace_.results(), with_source ? "" : source_folder)) return std::nullopt;
  const auto note = [&](const char* name) {
    return std::string(MappedFile::open(workspace_.results() / name)->bytes());
  };
  workspace_.rename_outputs(note("stem"));
  return Compilation{Compilation::cache, note("log"), note("why_air")};
}

// A refitted file is not stored, so that every refit starts from the compiler's own work.
std::optional<Compilation> CompileCache::refit_entry(const std::string& key) const {
  std::optional<Compilation> found = unpack(key, /*with_source=*/true);
  const fs::path source = workspace_.results() / source_folder / "model";
  if (!found || !exists(source)) return std::nullopt;
  try {
    const fs::path file = workspace_.models().at(0);
    refit(file, import_onnx(source, options_.input_shapes).graph, study_.model->graph, file,
          options_.command);
  } catch (const Error& error) {
    messages_.show(
        fmt::format("The cached file cannot take these weights: {}\n", printable(error.headline())));
    return std::nullopt;
  }
  found->origin = Compilation::cache_and_refit;
  return found;
}

// Refit follows the vendor's own reading of the source, and rewrites a single file.
Cache::Files CompileCache::source_for_refit(const Compilation& compilation) const {
  const bool one_file = files_under(workspace_.outputs()).size() == 1 && workspace_.models().size() == 1;
  if (!study_.model || !compilation.why_air.empty() || !one_file) return {};
  Cache::Files files{{fs::path(source_folder) / "model", options_.model}};
  for (const fs::path& name : external_data(MappedFile::open(options_.model)->bytes())) {
    const fs::path path = options_.model.parent_path() / name;
    const bool stays_inside = name.is_relative() && std::ranges::count(name, "..") == 0;
    if (!stays_inside || !is_regular_file(path) || !files.emplace(source_folder / name, path).second)
      return {};
  }
  return files;
}

void CompileCache::store(const Compilation& compilation) {
  if (!cache_) return;
  guarded([&] {
    if (cache_key(options_, study_) != key_) return;  // an input was changed during the compilation
    const fs::path results = workspace_.results();
    write_file(results / "stem", workspace_.stem());
    write_file(results / "log", compilation.log);
    write_file(results / "why_air", compilation.why_air);
    Cache::Files files;
    for (const fs::path& name : files_under(results)) files[name] = results / name;
    Cache::Files with_source = source_for_refit(compilation);
    with_source.insert(files.begin(), files.end());
    if (!cache_->store(key_.text(), with_source) && !cache_->store(key_.text(), files)) {
      messages_.warn("the result is too large for the compile cache; ASCEND_MAX_OP_CACHE_SIZE sets its MB");
    }
  });
}

}  // namespace omforge
