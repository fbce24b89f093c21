// omforge: atc's command line, banners and exit status around one conversion.
#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "driver/convert.h"
#include "support/error.h"
#include "support/text.h"

namespace {

using namespace omforge;

constexpr int failure = 255;

// Like atc, takes one dash for two and - for _ in a name. CLI11 would mistake an empty value after =, so the
// value becomes a word of its own. CLI11 wants the words backwards.
std::vector<std::string> words_for_parser(std::span<char* const> argv) {
  std::vector<std::string> words;
  bool is_value = false;
  for (const std::string_view word : argv) {
    if (std::exchange(is_value, false) || !word.starts_with('-') || word.size() < 3) {
      words.emplace_back(word);
      continue;
    }
    const size_t equals = word.find('=');
    std::string name(word.substr(0, equals).substr(word.starts_with("--") ? 2 : 1));
    std::ranges::replace(name, '-', '_');
    words.push_back("--" + name);
    if (equals != std::string_view::npos) words.emplace_back(word.substr(equals + 1));
    is_value = equals == std::string_view::npos && std::ranges::count(flags(), name, &Flag::name) > 0;
  }
  std::ranges::reverse(words);
  return words;
}

[[noreturn]] void refuse_word(const std::string& word) {
  if (!word.starts_with('-')) {
    fmt::print(stderr, "ERROR: Non-option parameter: {}\n", printable(word));
    throw Error(Code::bad_value, fmt::format("\"{}\" belongs to no flag", word),
                "put quotes around a value with blanks in it");
  }
  const std::string name = word.substr(std::min(word.find_first_not_of('-'), word.size()));
  fmt::print(stderr, "ERROR: unknown command line flag '{}'\n", printable(name));
  std::vector<std::string_view> names;
  for (const Flag& flag : flags()) names.push_back(flag.name);
  const std::string_view near = nearest(name, names);
  throw Error(Code::bad_value, fmt::format("omforge has no flag --{}", name),
              near.empty() ? "" : fmt::format("did you mean --{}?", near));
}

// Gives nothing if the user only asked for the help or the version.
std::optional<Options> read_command_line(std::span<char* const> argv) {
  CLI::App app("Converts a model into an .om file for an Ascend chip.", "omforge");
  app.set_help_flag("-h,--h,--help", "Print this help");
  app.set_version_flag("--version", "omforge " OMFORGE_VERSION, "Print the version");
  app.get_formatter()->column_width(36);
  app.allow_extras();
  std::vector<Argument> arguments;
  for (const Flag& flag : flags()) {
    const std::string name(flag.name);
    app.add_option("--" + name)
        ->description(std::string(flag.help))
        ->type_name(std::string(flag.values))
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->each([&, name](const std::string& value) { arguments.push_back({name, value}); });
  }
  try {
    app.parse(words_for_parser(argv.subspan(1)));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ArgumentMismatch&) {
    fmt::print(stderr, "ERROR: flag '{}' is missing its argument\n", printable(argv.back()));
    throw Error(Code::bad_value, fmt::format("{} needs a value", argv.back()));
  }
  for (const std::string& word : app.remaining()) refuse_word(word);
  return parse_options(std::move(arguments), join(argv, " "));
}

int report_failure(const Error& error) {
  fmt::print("ATC run failed, Please check the detail log, Try 'atc --help' for more information\n{}",
             error.report());
  return failure;
}

}  // namespace

int main(int argc, char** argv) try {
  std::signal(SIGXFSZ, SIG_IGN);  // so that a file-size limit is an error to report
  fmt::print("ATC start working now, please wait for a moment.\n");
  const std::optional<Options> options = read_command_line({argv, argv + argc});
  if (!options) return 0;
  log::set_level(options->log_level);
  const Report report = convert(*options);
  fmt::print("...\nATC run success, welcome to the next use.\n{}{}", report.summary(), report.warnings());
  return 0;
} catch (...) {
  return report_failure(current_error());
}
