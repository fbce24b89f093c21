// omforge: atc's command line, banners and exit status around a conversion, or a batch of them.
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "driver/batch/batch.h"
#include "driver/flags/help.h"
#include "driver/job/job.h"
#include "driver/job/progress_bar.h"
#include "support/environment.h"
#include "support/heap.h"
#include "support/mapped_file.h"
#include "support/process.h"
#include "support/text.h"

namespace {

using namespace omforge;

constexpr int failure = 255;
constexpr std::string_view success_banner = "...\nATC run success, welcome to the next use.\n";

void show(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

void run(std::span<char* const> argv, Job& job) {
  job.read_to_run(argv.front(), with_standing_flags(argv.subspan(1)));
  const Arguments& given = job.arguments;
  if (given["help"] == "true") return show(flags_help());
  if (given["help_markdown"] == "true") return show(flags_markdown());
  if (given["version"] == "true") return show("omforge " OMFORGE_VERSION "\n");
  if (given.has("batch")) {
    run_batch(argv.front(), given, job.messages);
    return show(success_banner);
  }
  {
    std::optional<ProgressBar> bar;
    if (isatty(STDOUT_FILENO) != 0 && environment("TERM") != "dumb") bar.emplace(show);
    if (bar) job.messages.show = [&](std::string_view text) { bar->show(text); };
    job.run();
  }
  show(std::string(success_banner) + job.report.summary() + job.report.warnings());
}

int report_failure(const Error& error) {
  show("ATC run failed, Please check the detail log, Try 'atc --help' for more information\n" +
       error.report());
  return failure;
}

}  // namespace

int main(int argc, char** argv) {
  prepare_heap();
  prepare_process();
  on_shrunk_file([](const Error& error) { std::_Exit(report_failure(error)); });
  show("ATC start working now, please wait for a moment.\n");
  Job job{.messages = {show}};
  int status = 0;
  try {
    run({argv, argv + argc}, job);
  } catch (const Interrupted& interrupted) {
    std::raise(interrupted.signal);  // so that the shell or build tool above stops too
    return failure;
  } catch (const SyntaxError& error) {
    fmt::print(stderr, "ERROR: {}\n", printable(error.complaint));
    status = report_failure(error);
  } catch (...) {
    status = report_failure(current_error());
  }
  show(job.warning_lines());
  MappedFile::drop_pages();
  std::_Exit(status);  // all is written, and the system frees memory faster than destructors do
}
