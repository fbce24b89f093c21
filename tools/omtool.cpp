// omtool: looks into .om files, checks them and runs them on the host.
#include <CLI/CLI.hpp>

#include "driver/run_file.h"
#include "om/check.h"
#include "om/inspect.h"
#include "support/error.h"
#include "support/text.h"

namespace {

using namespace omforge;

enum Exit { good = 0, finding = 1, could_not_run = 2 };

// A file too damaged to open is a finding too.
Exit check(const std::string& path) {
  std::vector<std::string> findings;
  try {
    findings = om::check(om::ModelFile::open(path));
  } catch (const Error& error) {
    if (error.code() != Code::unloadable_model) throw;
    fmt::print("{}", error.report());
    return finding;
  }
  for (const std::string& line : findings) fmt::print("{}\n", line);
  fmt::print("{}: {}\n", printable(path),
             findings.empty() ? "ok" : fmt::format("{} fault(s)", findings.size()));
  return findings.empty() ? good : finding;
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app("Looks into .om files, checks them and runs them on the host.", "omtool");
  app.set_version_flag("--version", "omtool " OMFORGE_VERSION);
  app.require_subcommand(1);
  std::string path;
  const auto command = [&](const std::string& name, const std::string& help) {
    CLI::App* added = app.add_subcommand(name, help);
    added->add_option("file", path, "The .om file")->required();
    return added;
  };

  bool json = false;
  CLI::App* inspect = command("inspect", "Describe a file of any maker");
  inspect->add_flag("--json", json, "Print JSON");

  command("check", "Check a file's structure, references, bounds and overlaps");

  std::vector<std::string> inputs;
  std::string output_folder;
  CLI::App* run = command("run", "Run one of omforge's files on this machine");
  run->add_option("--input", inputs, "An .npy file; one for each input, in order")->allow_extra_args(false);
  run->add_option("--output-dir", output_folder, "Where to write output_0.npy and so on")->required();

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? good : could_not_run;
  }
  if (*inspect)
    fmt::print("{}", (json ? om::inspect_json : om::inspect_text)(om::ModelFile::open(path)));
  else if (*run)
    fmt::print("{}", run_file(path, inputs, output_folder));
  else
    return check(path);
  return good;
} catch (...) {
  fmt::print(stderr, "{}", current_error().report());
  return could_not_run;
}
