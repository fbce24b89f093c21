#include "device/vendor.h"
#include "driver/handover/compile_cache.h"
#include "driver/handover/vendor_command.h"
#include "driver/routes.h"
#include "om/maker.h"
#include "om/outline.h"
#include "support/folders.h"
#include "support/text.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

// The flag that names what this mode writes, or nothing if it only prints or checks.
std::string_view output_flag(const Options& options) {
  return options.compiles() ? "output" : is_among(options.mode(), "1|5") ? "json" : "";
}

Workspace workspace_for(const Options& options) {
  if (output_flag(options).empty()) return {fs::temp_directory_path(), ""};
  const fs::path output = options.arguments[output_flag(options)];
  if (options.arguments.has("singleop")) return {output, ""};
  return {output.parent_path(), output.filename()};
}

void require_vendor(const Options& options) {
  if (options.vendor_atc) return;
  if (standing_in_for_vendor()) {
    throw Error(Code::no_device_code, "the only atc that was found is a script that calls omforge",
                "make that atc a symbolic link to omforge, or give --kernels=aicpu");
  }
  throw Error(
      Code::no_device_code, "the vendor's compiler was not found",
      "install the CANN toolkit and source its set_env.sh, or name its atc with --vendor_atc. Without "
      "it, --emit=air prepares the model for another machine, and --kernels=aicpu makes a slow file");
}

class HandOver {
 public:
  HandOver(const Options& options, const Study& study, Messages& messages)
      : options_(options), study_(study), messages_(messages), workspace_(workspace_for(options)) {}

  Report run() {
    CompileCache cache =
        log::stage("cache", [&] { return CompileCache(options_, study_, workspace_, messages_); });
    std::optional<Compilation> compilation = log::stage("fetch", [&] { return cache.fetch(); });
    if (compilation) {
      messages_.show(compilation->log);
    } else {
      compilation = log::stage("compile", [&] { return compile(); });
      log::stage("check", [&] { check_outputs(); });
      log::stage("store", [&] { cache.store(*compilation); });
    }
    return log::stage("deliver", [&] { return deliver(*compilation); });
  }

 private:
  std::string_view flag_that_changes_graph() const {
    for (const auto& [flag, value] : options_.arguments.known) {
      if (flag->changes_graph && !value.empty()) return flag->name;
    }
    return "";
  }

  // Why the first try is with AIR; nothing if it is with the source.
  std::string reason_for_air() const {
    if (const std::string_view flag = flag_that_changes_graph(); !flag.empty()) {
      if (study_.obstacle.empty() && handover_ != "source")
        return fmt::format("--{} changes the graph", flag);
      throw Error(Code::unsupported_option,
                  fmt::format("--{} needs the model to be handed over as AIR, but {}", flag,
                              study_.obstacle.empty() ? "--handover forbids that" : study_.obstacle),
                  "leave one of them out, or give --kernels=aicpu");
    }
    if (!study_.obstacle.empty() || handover_ == "source") return "";
    if (handover_ == "air") return "--handover asks for it";
    return study_.departure ? "the vendor's parser " + study_.departure->what : "";
  }

  // Our list of what the parser refuses may be out of date, so the source gets a try too, unless it would
  // give a wrong result.
  bool deserves_second_try(const VendorRun& run, bool was_air) const {
    if (run.succeeded() || !study_.obstacle.empty() || is_among(handover_, "source|air")) return false;
    if (!flag_that_changes_graph().empty()) return false;
    return was_air ? !study_.departure->changes_result : run.stumbled_on_model();
  }

  Compilation compile() {
    std::string why_air = reason_for_air();
    VendorRun run = try_with(!why_air.empty());
    if (deserves_second_try(run, !why_air.empty())) {
      why_air = why_air.empty() ? "the vendor's compiler failed on the source" : "";
      messages_.show(
          fmt::format("The vendor's compiler failed. Trying once more, with {}.\n",
                      why_air.empty() ? "the model as it is" : "omforge's reading of the model (AIR)"));
      run = try_with(!why_air.empty());
    }
    if (run.succeeded()) return {.log = run.log, .why_air = why_air};

    deliver_reports();                         // they say what went wrong
    if (options_.arguments.has("singleop")) {  // one operator's failure does not stop the others
      workspace_.check_models();
      workspace_.deliver_outputs();
    }
    if (!why_air.empty())
      messages_.warn("the model was handed over as AIR, because {}; see --handover", why_air);
    throw run.failure();
  }

  VendorRun try_with(bool air) {
    const Arguments& given = options_.arguments;
    VendorCommand command(given);
    Protection protection = study_.protection;
    if (air) {
      const fs::path file = workspace_.inputs() / "model.air";
      protection = write_air_model(options_, file).protection;
      command.use_air(file);
    }
    command.keep_types(protection.nodes, workspace_.inputs() / "keep_dtype.cfg", messages_);
    command.clean_configs(workspace_.inputs());
    if (!output_flag(options_).empty())
      command.set(output_flag(options_), workspace_.outputs() / workspace_.stem());
    command.make_paths_absolute();
    log::info("running {} {}", options_.vendor_atc->string(), join(command.words(), " ", shell_word));

    // These two files may name others, relative to the user's folder.
    const bool stays_here = given.has("raw_ge_options") || given.has("compression_optimize_conf");
    workspace_.prepare();
    const VendorRun run = run_vendor(*options_.vendor_atc, command.words(),
                                     stays_here ? fs::current_path() : workspace_.reports(), messages_.show);
    if (!wants_kernel_files(given)) workspace_.remove_kernel_scratch();
    return run;
  }

  void check_outputs() {
    const bool wrote =
        options_.mode() == "0" ? !workspace_.models().empty() : !files_under(workspace_.outputs()).empty();
    if (!wrote && !output_flag(options_).empty()) {
      throw Error(Code::bad_vendor_output, "the vendor's compiler reported success, but wrote no output",
                  "its output is above; --log=debug makes it log more");
    }
    const std::vector<std::string> findings = workspace_.check_models();
    if (!findings.empty())
      messages_.warn("omtool check finds fault with the vendor's file: {}", findings.front());
  }

  // A script may run in a folder that it cannot write to, and should still get its model.
  void deliver_reports() {
    try {
      workspace_.deliver_reports();
    } catch (const Error& error) {
      messages_.warn("a report of the vendor's compiler is lost: {}", error.headline());
    }
  }

  Report deliver(const Compilation& compilation) {
    Report report;
    if (options_.compiles()) describe(compilation, report);
    const fs::path sources[] = {options_.model, options_.arguments["weight"], options_.arguments["om"]};
    for (const fs::path& name : files_under(workspace_.outputs())) {
      refuse_to_replace(sources, workspace_.destination(workspace_.outputs() / name));
    }
    deliver_reports();
    report.files = workspace_.deliver_outputs();
    return report;
  }

  void describe(const Compilation& compilation, Report& report) {
    constexpr std::string_view origins[] = {"", ", from the cache",
                                            ", from the cache, refitted with new weights"};
    report.device_code = fmt::format("by the vendor's compiler{}", origins[compilation.origin]);
    report.handed_over =
        fmt::format("to {} as {}", options_.vendor_atc->string(),
                    compilation.why_air.empty() ? "source" : "AIR, because " + compilation.why_air);
    report.wide_nodes = std::ssize(study_.protection.nodes);
    report.causes = study_.protection.causes;
    if (const std::vector<fs::path> models = workspace_.models(); models.size() == 1) {
      const om::Outline file = om::read_outline(models.front());
      report.describe(file);
      if (om::made_by_omforge(file.attrs)) {
        messages_.warn("{} gave a file made by omforge, which has no AI Core code",
                       options_.vendor_atc->string());
      }
    }
    if (!compilation.why_air.empty()) return;
    if (handover_ == "air")
      messages_.warn("the model was handed over as source, because {}", study_.obstacle);
    if (study_.departure && study_.departure->changes_result) {
      messages_.warn("results may differ from the model's: the vendor's parser {}", study_.departure->what);
    }
  }

  const Options& options_;
  const Study& study_;
  Messages& messages_;
  const std::string_view handover_ = options_.arguments["handover"];
  const Workspace workspace_;
};

}  // namespace

Report hand_over(const Options& options, Messages& messages) {
  Study study = log::stage("study", [&] { return study_model(options, messages); });
  require_vendor(options);
  Report report = HandOver(options, study, messages).run();
  report.remains = std::make_shared<Study>(std::move(study));
  return report;
}

Report emit_air(const Options& options, Messages& messages) {
  const fs::path file = options.output + ".air";
  const fs::path list = options.output + ".keep_dtype";
  const AirModel model = write_air_model(options, file);
  VendorCommand command(options.arguments);
  command.use_air(file);
  command.keep_types(model.protection.nodes, list, messages);

  Report report{.files = {file},
                .interface = model.interface,
                .wide_nodes = std::ssize(model.protection.nodes),
                .causes = model.protection.causes,
                .device_code = "none yet",
                .next_command = "atc " + join(command.words(), " ", shell_word)};
  if (report.wide_nodes > 0) report.files.insert(report.files.begin(), list);
  return report;
}

}  // namespace omforge
