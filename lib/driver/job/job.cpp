#include "driver/job/job.h"

#include <chrono>

#include "driver/convert.h"
#include "driver/flags/raw_options.h"
#include "driver/job/depfile.h"
#include "support/environment.h"
#include "support/number.h"
#include "support/output_file.h"
#include "support/parallel.h"

namespace omforge {
namespace {

void convert_and_list(Job& job) {
  const Arguments& given = job.arguments;
  if (given.has("jobs")) limit_workers(job_count(given));
  Options options = parse_options(given, job.command, job.messages);
  options.open = job.open;
  // The jobs would only overwrite each other's fusion_result.json.
  if (job.in_batch && options.compiles_ourselves() && !given.has("export_compile_stat"))
    options.arguments.set("export_compile_stat", "0");
  log::set_level(options.log_level);
  if (environment("ASCEND_SLOG_PRINT_TO_STDOUT") == "1" || environment("SLOG_PRINT_TO_STDOUT") == "1")
    log::use_standard_output();

  // Found out later, this would leave a new model beside an old list of its inputs, or an old page.
  for (const char* flag : {"depfile", "summary", "report"}) {
    if (given.has(flag)) require_writable(given[flag]);
  }
  if (options.vendor_atc && !job.inputs.empty()) {
    for (auto& file : files_of_compiler(*options.vendor_atc)) job.inputs.push_back(std::move(file));
  }
  job.report = convert(options, job.messages);

  if (!given.has("depfile")) return;
  const Paths& made = job.report.files;
  write_file(given["depfile"], depfile_text(made.empty() ? given["depfile"] : made.back(), job.inputs));
}

void write_summary(const Job& job) {
  if (job.arguments.has("summary")) write_file(job.arguments["summary"], job.summary(2) + "\n");
}

// For the exception that is being handled.
void record_failure(Job& job) {
  job.error = current_error();
  if (!job.arguments.has("summary")) return;
  try {
    refuse_clashes(job.arguments, job.inputs.empty() ? files_read(job.arguments) : job.inputs);
    write_summary(job);
  } catch (const Error& second) {
    if (second.headline() != job.error->headline()) job.messages.warn("{}", second.headline());
  }
}

}  // namespace

void Job::read(std::string_view program, std::span<const std::string> words) {
  command = fmt::format("{} {}", program, join(words, " "));
  std::exception_ptr fault;
  arguments = read_arguments(words, fault);
  if (fault) std::rethrow_exception(fault);
  // The recorded command has to say how the file was made, also when the file of options is gone.
  for (const std::string& word : add_raw_options(arguments)) command += " " + word;
}

void Job::read_to_run(std::string_view program, std::span<const std::string> words) try {
  read(program, words);
} catch (const Error&) {
  record_failure(*this);
  throw;
}

void Job::run() {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start);
  };
  // A plain conversion is spared this: its route sees to it that no external data is replaced.
  const auto is_ours = [](const Argument& given) {
    return given.flag->route == Flag::ours && given.flag->name != "kernels";
  };
  if (inputs.empty() && std::ranges::any_of(arguments.known, is_ours)) inputs = files_read(arguments);
  try {
    refuse_clashes(arguments, inputs.empty() ? files_named(arguments) : inputs);
    convert_and_list(*this);
  } catch (const std::exception&) {
    seconds = elapsed().count();
    record_failure(*this);
    throw;
  }
  seconds = elapsed().count();
  write_summary(*this);
}

std::string Job::warning_lines() const {
  return join(messages.warnings, "",
              [](const auto& text) { return fmt::format("W11001: {}\n", printable(text)); });
}

int job_count(const Arguments& given) {
  if (!given.has("jobs")) return processor_count();
  constexpr int most = 1024;
  const std::optional<int> count = number_in<int>(given["jobs"]);
  if (count && *count >= 0 && *count <= most) return *count == 0 ? processor_count() : *count;
  throw Error(Code::bad_value, fmt::format("--jobs cannot be \"{}\"", given["jobs"]),
              fmt::format("give a number up to {}, or leave it out to use every core", most));
}

std::vector<std::string> with_standing_flags(std::span<char* const> words) {
  std::vector<std::string> all = split_words(environment("OMFORGE_FLAGS"));
  all.insert(all.end(), words.begin(), words.end());
  return all;
}

}  // namespace omforge
