#include "driver/handover/compile_cache.h"

#include "device/refit/refit.h"
#include "driver/handover/vendor_command.h"
#include "import/onnx/external_data.h"
#include "support/environment.h"
#include "support/number.h"
#include "support/output_file.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

constexpr int64_t usual_megabytes = 500;
constexpr size_t most_refits_tried = 3;

// Besides a few notes, an entry holds files in these folders. The source is what a refit compares with.
constexpr char outputs[] = "outputs/";
constexpr char reports[] = "reports/";
constexpr char side_files[] = "flags/";  // each under the name of the flag that says where it goes
constexpr char source[] = "source/";
constexpr char source_model[] = "source/model";
constexpr char source_weights[] = "source/weights";  // Caffe's

// Calls work(name, bytes) for each file in one of them.
void for_each_file(const Cache::Entry& entry, std::string_view folder, const auto& work) {
  for (const auto& [name, bytes] : entry.parts) {
    if (name.starts_with(folder)) work(name.substr(folder.size()), bytes);
  }
}

std::optional<fs::file_time_type> time_of_file(const fs::path& path) {
  return is_regular_file(path) ? std::optional(last_write_time(path)) : std::nullopt;
}

bool is_cacheable(const Options& options) {
  const Arguments& given = options.arguments;
  // What goes to a pipe or a device cannot be read back.
  const auto is_stream = [](const Argument& destination) {
    std::error_code absent;
    return fs::is_other(destination.value, absent);
  };
  if (std::ranges::any_of(side_destinations(given), is_stream)) return false;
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
  const std::optional<uint32_t> megabytes = number_in<uint32_t>(text);
  if (!text.empty() && !megabytes) {
    messages.warn("ASCEND_MAX_OP_CACHE_SIZE={} is not a number of MB, so the limit is {}", text,
                  usual_megabytes);
  }
  return uint64_t{megabytes.value_or(usual_megabytes)} << 20;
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
    for (const auto& [flag, path] : side_destinations(options.arguments))
      side_files_[std::string(flag->name)] = time_of_file(path);
    cache_.emplace(cache_folder(options.arguments), size_limit(messages));
    log::info("the cache key is {}", key_.text());
  });
}

std::optional<Compilation> CompileCache::fetch() {
  std::optional<Compilation> found;
  if (!cache_ || options_.arguments["op_compiler_cache_mode"] == "force") return found;
  guarded([&] {
    if (const auto entry = cache_->fetch(key_.text())) {
      restore_side_files(*entry);
      found = unpack(*entry);
    }
    if (found || options_.arguments["cache_refit"] != "true" || !study_.model) return;
    const std::vector<std::string> keys = cache_->keys_starting(key_.network);
    for (size_t i = 0; !found && i < std::min(keys.size(), most_refits_tried); ++i)
      found = refit_entry(keys[i]);
  });
  return found;
}

Compilation CompileCache::unpack(const Cache::Entry& entry) const {
  const std::string_view old_stem = entry.parts.at("stem");
  for_each_file(entry, outputs, [&](std::string name, std::string_view bytes) {
    const bool follows_stem = name.starts_with(old_stem) && name.find('/') == std::string::npos;
    if (follows_stem) name.replace(0, old_stem.size(), workspace_.stem());
    write_file(workspace_.outputs() / name, bytes);
  });
  for_each_file(entry, reports, [&](const std::string& name, std::string_view bytes) {
    write_file(workspace_.reports() / name, bytes);
  });
  return {Compilation::cache, std::string(entry.parts.at("log")), std::string(entry.parts.at("why_air"))};
}

void CompileCache::restore_side_files(const Cache::Entry& entry) const {
  for_each_file(entry, side_files, [&](const std::string& flag, std::string_view bytes) {
    write_file(options_.arguments[flag], bytes);
  });
}

// A refitted file is not stored, so that every refit starts from the compiler's own work.
std::optional<Compilation> CompileCache::refit_entry(const std::string& key) const {
  const std::optional<Cache::Entry> entry = cache_->fetch(key);
  if (!entry || !entry->parts.contains(source_model)) return std::nullopt;
  Compilation compilation = unpack(*entry);
  compilation.origin = Compilation::cache_and_refit;
  for_each_file(*entry, source, [&](const std::string& name, std::string_view bytes) {
    write_file(workspace_.inputs() / name, bytes);
  });
  try {
    ModelFiles old_files = options_.model_files();
    old_files.model = workspace_.inputs() / "model";
    old_files.weights = workspace_.inputs() / "weights";
    const Imported old_model = open_model(old_files)(options_.input_shapes);
    const fs::path file = workspace_.models().at(0);
    refit(om::ModelFile::open(file), old_model.graph, study_.model->graph, file, options_.command);
    restore_side_files(*entry);
    return compilation;
  } catch (const Error& error) {
    messages_.show(
        fmt::format("The cached file cannot take these weights: {}\n", printable(error.headline())));
    workspace_.prepare();
    return std::nullopt;
  }
}

// The entry stays as it is if the model's files cannot be laid out in one folder.
Cache::Entry CompileCache::with_source(const Cache::Entry& entry) const {
  Cache::Entry larger = entry;
  larger.add_file(source_model, options_.model);
  if (options_.framework() == Framework::caffe) larger.add_file(source_weights, options_.arguments["weight"]);
  if (options_.framework() != Framework::onnx) return larger;
  for (const fs::path& name : external_data(larger.parts.at(source_model))) {
    const fs::path path = options_.model.parent_path() / name;
    const bool fits = name.is_relative() && std::ranges::count(name, "..") == 0 && name.filename() != "model";
    if (!fits || !is_regular_file(path)) return entry;
    larger.add_file(source + name.string(), path);
  }
  return larger;
}

void CompileCache::store(const Compilation& compilation) {
  if (!cache_) return;
  guarded([&] {
    if (cache_key(options_, study_) != key_) return;  // an input was changed during the compilation
    Cache::Entry entry{
        {{"stem", workspace_.stem()}, {"log", compilation.log}, {"why_air", compilation.why_air}}};
    const auto add_folder = [&](const char* prefix, const fs::path& folder) {
      for (const fs::path& name : files_under(folder)) entry.add_file(prefix + name.string(), folder / name);
    };
    add_folder(outputs, workspace_.outputs());
    add_folder(reports, workspace_.reports());
    for (const auto& [flag, before] : side_files_) {
      const fs::path path = options_.arguments[flag];
      const auto now = time_of_file(path);
      if (now && now != before) entry.add_file(side_files + flag, path);
    }

    // Refit follows the vendor's own reading of the source, and rewrites a single file.
    const bool one_file = files_under(workspace_.outputs()).size() == 1 && workspace_.models().size() == 1;
    const bool can_be_refitted = study_.model && compilation.why_air.empty() && one_file;
    if (can_be_refitted && cache_->store(key_.text(), with_source(entry))) return;
    if (cache_->store(key_.text(), entry)) return;
    messages_.warn("the result is too large for the compile cache; ASCEND_MAX_OP_CACHE_SIZE sets its MB");
  });
}

}  // namespace omforge
