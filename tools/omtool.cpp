// omtool: looks into .om files, checks and compares them, and runs and verifies them on the host.
#include <CLI/CLI.hpp>
#include <deque>

#include "driver/diff.h"
#include "driver/flags/options.h"
#include "driver/job/job_files.h"
#include "driver/page/page.h"
#include "driver/run/run_file.h"
#include "driver/run/samples.h"
#include "driver/verify/verify.h"
#include "om/check.h"
#include "om/inspect.h"
#include "support/folders.h"
#include "support/heap.h"
#include "support/output_file.h"
#include "support/process.h"
#include "support/text.h"

namespace {

using namespace omforge;

enum Exit { good = 0, finding = 1, could_not_run = 2 };

// Taking a large graph apart would take a third of the time, and the system frees it sooner.
const om::ModelFile& open_for_good(const std::filesystem::path& path) {
  static auto* const files = new std::deque<om::ModelFile>;
  return files->emplace_back(om::ModelFile::open(path));
}

// A file too damaged to open is a finding too.
Exit check(const std::string& path) {
  std::vector<std::string> findings;
  try {
    findings = om::check(open_for_good(path));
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

Exit verify(const std::string& path, const Strings& flags, const VerifyRequest& request,
            const std::string& page) {
  const Arguments given = read_arguments(flags);
  Paths inputs = files_read(given);
  inputs.emplace_back(path);
  for (const Strings* arrays : {&request.inputs, &request.expected}) {
    for (const Sample::File& file : files_among(*arrays)) inputs.push_back(file.path);
  }
  refuse_to_replace(inputs, page);
  refuse_to_replace(inputs, request.repair);

  const Verdict verdict = verify_file(path, given, request);
  if (!page.empty()) write_report(page, open_for_good(path), &verdict);
  fmt::print("{}", verdict.figures());
  if (verdict.passed()) {
    fmt::print("{}: ok\n", printable(path));
    return good;
  }
  fmt::print("{}: {}\nSolution: {}\n", printable(path), printable(verdict.finding()),
             printable(verdict.advice()));
  return finding;
}

Exit report_on(const std::filesystem::path& path, const std::string& page) {
  refuse_to_replace({&path, 1}, page);
  write_report(page, open_for_good(path), nullptr);
  return good;
}

Exit diff(const std::string& first, const std::string& second, bool all) {
  const std::string text = differences(open_for_good(first), open_for_good(second), all);
  fmt::print("{}", text.empty() ? "no differences\n" : text);
  return text.empty() ? good : finding;
}

CLI::Option* add_list(CLI::App& command, const std::string& names, Strings& words, const std::string& help) {
  return command.add_option(names, words, help)->allow_extra_args(false);
}

constexpr auto input_help = "An .npy, .npz or raw file, NAME=FILE or a folder; one for each input";

void add_run_options(CLI::App& run, RunRequest& request) {
  add_list(run, "--input", request.inputs, input_help);
  run.add_option("--input_shape,--input-shape", request.input_shape,
                 "The shapes of raw files whose sizes do not tell, as in x:1,3,64,32");
  run.add_option("--output-dir", request.output_folder, "Where to write output_0.npy and so on")->required();
  run.add_flag("--raw", request.raw_outputs, "Write the outputs as .bin files");
  add_list(run, "--dump", request.dump, "Also write this source node's result; * and ? are wildcards");
  run.add_flag_callback(
      "--dump-all", [&] { request.dump.emplace_back("*"); }, "Also write every layer's result");
  run.add_flag("--profile", request.profile, "Time each node");
  run.add_option("--repeat", request.repeat, "Time so many runs, and show the fastest")
      ->check(CLI::Range(1, 1'000'000));
}

void add_verify_options(CLI::App& verify, VerifyRequest& request) {
  add_list(verify, "--input,--verify_input", request.inputs, input_help);
  add_list(verify, "--expected,--verify_expected", request.expected,
           "Another runtime's outputs for those inputs");
  add_list(verify, "--device-output", request.device_outputs,
           "The folder that msame or ais_bench wrote for them");
  verify.add_option("--limit,--verify_limit", request.limit, "The relative error to allow")
      ->check(CLI::NonNegativeNumber);
  verify.add_option("--repair", request.repair, "If float16 is at fault, write a file for --keep_dtype here");
  verify.allow_extras();
  verify.footer("omforge's flags, such as --framework and --weight, replace those that the file records.");
}

Exit run_command(int argc, char** argv) {
  CLI::App app("Looks into .om files, checks and compares them, and runs and verifies them on the host.",
               "omtool");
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

  RunRequest run_request;
  CLI::App* run = command("run", "Run one of omforge's files on this machine");
  add_run_options(*run, run_request);

  std::string model;
  std::string page;
  VerifyRequest verify_request;
  CLI::App* verifying = command("verify", "Compare a file's results with its source model's");
  verifying->add_option("--model", model, "The source model")->required();
  verifying->add_option("--report", page, "Also write a page, with the error of each layer");
  add_verify_options(*verifying, verify_request);

  CLI::App* report = command("report", "Write a page about a file of any maker");
  report->add_option("-o,--output", page, "F.html, or F.dot for Graphviz")->required();

  std::string other;
  bool all = false;
  CLI::App* comparing = command("diff", "Say what differs between two files of any maker");
  comparing->add_option("other", other, "The second file")->required();
  comparing->add_flag("--all", all, "Do not cut long lists short");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? good : could_not_run;
  }
  if (*verifying) {
    Strings flags = verifying->remaining();
    flags.push_back("--model=" + model);
    verify_request.measure_layers = !page.empty();
    return verify(path, flags, verify_request, page);
  }
  if (*comparing) return diff(path, other, all);
  if (*report) return report_on(path, page);
  if (*inspect)
    fmt::print("{}", (json ? om::inspect_json : om::inspect_text)(om::open_to_inspect(path)));
  else if (*run)
    fmt::print("{}", run_file(open_for_good(path), run_request));
  else
    return check(path);
  return good;
}

Exit report_failure(const Error& error) {
  std::fputs(error.report().c_str(), stderr);
  return could_not_run;
}

}  // namespace

int main(int argc, char** argv) try {
  prepare_heap();
  prepare_process();
  on_shrunk_file([](const Error& error) { std::_Exit(report_failure(error)); });
  const int status = run_command(argc, argv);
  if (std::fflush(stdout) != 0) throw unwritable("standard output");
  return status;
} catch (...) {
  return report_failure(current_error());
}
