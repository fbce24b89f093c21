#include "device/vendor.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "support/environment.h"
#include "support/mapped_file.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

// Lists the programs that were called on the way to this process. The name also marks omforge's binary.
constexpr const char* callers_variable = "OMFORGE_CALLED_THROUGH";

constexpr size_t most_log_kept = 1 << 20;

// The compiler runs in another folder, where relative entries of these would mean something else.
// clang-format off
constexpr const char* path_variables[] = {
    "ASCEND_AICPU_PATH", "ASCEND_CACHE_PATH", "ASCEND_CUSTOM_OPP_PATH", "ASCEND_HOME_PATH", "ASCEND_OPP_PATH",
    "ASCEND_PROCESS_LOG_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_WORK_PATH", "DUMP_GRAPH_PATH",
    "LD_LIBRARY_PATH", "NPU_COLLECT_PATH", "PATH", "PYTHONPATH", "TMPDIR", "TUNE_BANK_PATH",
};
// clang-format on

bool same_file(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::equivalent(a, b, absent);
}

// Most candidates do not exist, and cost one system call.
bool is_vendor_atc(const fs::path& program) {
  if (access(program.c_str(), X_OK) != 0 || !fs::is_regular_file(program)) return false;
  const auto leads_here = [&](const fs::path& caller) { return same_file(caller, program); };
  return !is_omforge(program) && std::ranges::none_of(environment_paths(callers_variable), leads_here);
}

// Releases have kept atc in different places.
std::optional<fs::path> find_in_toolkits(const Paths& toolkits) {
  for (const fs::path& toolkit : toolkits) {
    if (access(toolkit.c_str(), X_OK) != 0) continue;
    for (const char* place : {"bin/atc", "compiler/bin/atc", "atc/bin/atc"}) {
      if (is_vendor_atc(toolkit / place)) return toolkit / place;
    }
  }
  return std::nullopt;
}

std::optional<fs::path> find_by_environment() {
  Paths toolkits;
  for (const char* name : {"ASCEND_TOOLKIT_HOME", "ASCEND_HOME_PATH", "ASCEND_AICPU_PATH"}) {
    if (!environment(name).empty()) toolkits.emplace_back(environment(name));
  }
  for (const fs::path& operators : environment_paths("ASCEND_OPP_PATH")) {
    toolkits.push_back((operators / "..").lexically_normal());
  }
  return find_in_toolkits(toolkits);
}

std::optional<fs::path> find_on_path() {
  for (const fs::path& folder : environment_paths("PATH")) {
    if (is_vendor_atc(folder / "atc")) return folder / "atc";
  }
  return std::nullopt;
}

std::optional<fs::path> find_in_usual_folders() {
  for (const fs::path base : {environment("HOME"), std::string_view("/usr/local")}) {
    const fs::path root = base / "Ascend";
    if (base.empty() || access(root.c_str(), X_OK) != 0) continue;
    if (auto atc = find_in_toolkits({root / "ascend-toolkit/latest", root / "cann", root / "latest", root}))
      return atc;
  }
  return std::nullopt;
}

std::string setup_script(const fs::path& atc) {
  for (fs::path folder = atc.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (access((folder / "set_env.sh").c_str(), R_OK) == 0)
      return shell_word((folder / "set_env.sh").native());
  }
  return "CANN's set_env.sh";
}

// atc is a script around the real program, and a shell reports a signal as 128 plus its number.
int fatal_signal(const Exit& exit) {
  const int through_shell = exit.status - 128;
  return through_shell > 0 && through_shell < SIGRTMIN ? through_shell : exit.signal;
}

// Passes text on at once, except for a line that may still turn out to be a banner.
class BannerFilter {
 public:
  explicit BannerFilter(TextSink sink) : sink_(std::move(sink)) {}

  void write(std::string_view text) {
    while (!text.empty()) {
      const size_t size = std::min(text.find('\n'), text.size() - 1) + 1;
      held_ += text.substr(0, size);
      text.remove_prefix(size);
      if (held_.ends_with('\n') || !may_be_banner()) release();
    }
  }

  void finish() {
    if (mid_line_ || !held_.empty()) write("\n");
  }

 private:
  static constexpr std::string_view banners[] = {"ATC start working", "ATC run success", "ATC run failed"};

  bool may_be_banner() const {
    return std::ranges::any_of(banners, [&](std::string_view banner) {
      return held_.starts_with(banner) || banner.starts_with(held_);
    });
  }

  void release() {
    if (!may_be_banner()) {
      sink_(held_);
      mid_line_ = !held_.ends_with('\n');
    }
    held_.clear();
  }

  TextSink sink_;
  std::string held_;
  bool mid_line_ = false;
};

// The first line that starts with a code such as E19999 or EZ3002.
std::string_view first_error(std::string_view log) {
  for (const std::string_view line : split(log, '\n')) {
    const bool coded = line.starts_with('E') && line.find_first_not_of("0123456789", 2) == 6;
    if (coded) return trim(line);
  }
  return "";
}

}  // namespace

std::optional<fs::path> find_vendor_atc() {
  for (const auto find : {find_by_environment, find_on_path, find_in_usual_folders}) {
    if (const std::optional<fs::path> atc = find()) return fs::absolute(*atc);
  }
  return std::nullopt;
}

bool is_omforge(const fs::path& program) {
  if (same_file(program, "/proc/self/exe")) return true;
  if (access(program.c_str(), R_OK) != 0) return false;
  const auto file = MappedFile::open(program);
  return file->bytes().starts_with("\177ELF") &&
         file->bytes().find(callers_variable) != std::string_view::npos;
}

bool standing_in_for_vendor() { return !environment(callers_variable).empty(); }

Paths vendor_installation(const fs::path& atc) {
  const fs::path real = fs::canonical(atc);
  Paths parts{real, real.parent_path() / "atc.bin"};
  const auto add = [&](const Paths& folders, std::initializer_list<const char*> names) {
    for (const fs::path& folder : folders) {
      for (const char* name : names) parts.push_back(folder / name);
    }
  };
  const fs::path package = real.parent_path().parent_path();
  Paths toolkits = environment_paths("ASCEND_TOOLKIT_HOME");
  std::ranges::copy(environment_paths("ASCEND_HOME_PATH"), std::back_inserter(toolkits));
  toolkits.insert(toolkits.end(), {package, package.parent_path()});
  add(toolkits, {"version.cfg", "version.info", "compiler/version.info", "ascend_toolkit_install.info"});

  Paths operators = environment_paths("ASCEND_OPP_PATH");
  if (operators.empty()) operators = {package / "opp", package.parent_path() / "opp"};
  add(operators, {"version.info", "vendors", "framework/custom", "op_impl/custom", "op_proto/custom"});
  add(environment_paths("ASCEND_CUSTOM_OPP_PATH"), {""});

  add(environment_paths("TUNE_BANK_PATH"), {""});
  add(environment_paths("ASCEND_CACHE_PATH"), {"aoe_data"});
  add(environment_paths("HOME"), {"Ascend/latest/data/aoe/custom"});
  return parts;
}

bool VendorRun::stumbled_on_model() const {
  constexpr int crashes[] = {SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL};
  constexpr std::string_view parser_marks[] = {"E10501", "E13010", "E1600", "E19010", "parse", "Parse"};
  const auto logged = [&](std::string_view mark) { return log.find(mark) != std::string::npos; };
  const int signal = fatal_signal(exit);
  return signal != 0 ? std::ranges::count(crashes, signal) > 0 : std::ranges::any_of(parser_marks, logged);
}

Error VendorRun::failure() const {
  const int signal = fatal_signal(exit);
  std::string what = fmt::format("the vendor's compiler, {}, ", atc.string());
  what += signal != 0 ? fmt::format("was ended by signal {} ({})", signal, strsignal(signal))
                      : fmt::format("failed with status {}", exit.status);
  if (!first_error(log).empty()) what += fmt::format(": {}", first_error(log));

  std::string fix = "its output is above; --log=debug makes it log more";
  if (environment("ASCEND_OPP_PATH").empty()) {
    fix = fmt::format("its output is above. It is not set up in this shell: source {} and try again",
                      setup_script(atc));
  } else if (signal == SIGKILL) {
    fix = "it may have run out of memory; with TE_PARALLEL_COMPILER=1 it needs less";
  }
  return {Code::vendor_failed, what, fix};
}

VendorRun run_vendor(const fs::path& atc, const std::vector<std::string>& arguments, const fs::path& folder,
                     const TextSink& show) {
  Command command{.words = {atc}, .folder = folder};
  command.words.insert(command.words.end(), arguments.begin(), arguments.end());
  const auto absolute = [](const fs::path& path) { return fs::absolute(path).string(); };
  for (const char* name : path_variables) {
    if (!environment(name).empty()) command.variables[name] = join(environment_paths(name), ":", absolute);
  }
  command.variables["PWD"] = folder;
  command.variables["OMFORGE_FLAGS"] = "";  // they are among the arguments
  command.variables[callers_variable] = fmt::format("{}:{}", environment(callers_variable), atc.string());

  VendorRun run{atc};
  BannerFilter filter([&](std::string_view text) {
    show(text);
    run.log += text;
    if (run.log.size() > 2 * most_log_kept) run.log.erase(0, most_log_kept);
  });
  run.exit = run_program(command, [&](std::string_view text) { filter.write(text); });
  filter.finish();
  return run;
}

}  // namespace omforge
