// omforge: atc's command line, banners and exit status around one conversion.
#include <csignal>
#include <cstdio>

#include "driver/convert.h"
#include "support/environment.h"
#include "support/heap.h"
#include "support/process.h"

namespace {

using namespace omforge;

constexpr int failure = 255;

void show(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

void run(std::span<char* const> argv, Messages& messages, Report& report) {
  std::vector<std::string> words = split_words(environment("OMFORGE_FLAGS"));
  words.insert(words.end(), argv.begin() + 1, argv.end());
  Arguments arguments = read_arguments(words);
  if (arguments["help"] == "true") return show(flags_help());
  if (arguments["help_markdown"] == "true") return show(flags_markdown());
  if (arguments["version"] == "true") return show("omforge " OMFORGE_VERSION "\n");

  std::string command = fmt::format("{} {}", argv.front(), join(words, " "));
  const Options options = parse_options(std::move(arguments), std::move(command), messages);
  log::set_level(options.log_level);
  report = convert(options, messages);
  show("...\nATC run success, welcome to the next use.\n" + report.summary() + report.warnings());
}

int report_failure(const Error& error) {
  show("ATC run failed, Please check the detail log, Try 'atc --help' for more information\n" +
       error.report());
  return failure;
}

}  // namespace

int main(int argc, char** argv) {
  prepare_heap();
  std::signal(SIGXFSZ, SIG_IGN);  // so that a file-size limit is an error to report
  show("ATC start working now, please wait for a moment.\n");
  Messages messages{show};
  Report report;
  int status = 0;
  try {
    run({argv, argv + argc}, messages, report);
  } catch (const Interrupted& interrupted) {
    std::raise(interrupted.signal);  // so that the shell or build tool above stops too
    return failure;
  } catch (const SyntaxError& error) {
    fmt::print(stderr, "ERROR: {}\n", printable(error.complaint));
    status = report_failure(error);
  } catch (...) {
    status = report_failure(current_error());
  }
  for (const std::string& warning : messages.warnings) show(fmt::format("W11001: {}\n", printable(warning)));
  std::_Exit(status);  // all is written, and the system frees memory faster than destructors do
}
