#include "device/refit/refit.h"
#include "driver/flags/recorded.h"
#include "driver/routes.h"
#include "om/outline.h"
#include "support/folders.h"
#include "support/text.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

// The kernels stay as they are, so the flags may repeat how they were made, but cannot ask for anything else.
void check_same_flags(const Options& options, const om::Outline& old_file, Messages& messages) {
  const auto refuse = [](std::string what) {
    throw Error(
        Code::cannot_refit, std::move(what),
        "give the flags that the old file was made with (omtool inspect shows them), or compile afresh");
  };
  const std::string& chip = om::attr(old_file.attrs, "soc_version").s();
  if (!chip.empty() && !equal_ignoring_case(chip, options.arguments["soc_version"])) {
    refuse(fmt::format("the old file is for {}, not {}", chip, options.arguments["soc_version"]));
  }

  const std::string& command = om::attr(old_file.attrs, "atc_cmdline").s();
  const Arguments recorded = recorded_flags(command);
  for (const auto& [flag, value] : options.arguments.known) {
    const bool keeps_types = flag->name.starts_with("precision_mode") && options.precision != Precision::fp16;
    if (!flag->needs_vendor(value) && !keeps_types) continue;
    // Files may have moved, and a value with blanks is recorded without its quotes.
    const bool same_value = flag->takes.is_path() || command.find(value) != std::string::npos;
    if (recorded.known.empty()) {
      messages.warn("the old file does not record its flags, so --{} is taken on trust", flag->name);
    } else if (!recorded.has(flag->name) || !same_value) {
      refuse(fmt::format("the old file was not made with --{}={}", flag->name, value));
    }
  }
}

}  // namespace

Report refit_file(const Options& options, Messages& messages) {
  const fs::path old_path = options.arguments["refit"];
  const fs::path path = options.output + ".om";
  const auto import = [&](const fs::path& source, const fs::path& weights) {
    ModelFiles files = options.model_files();
    files.model = source;
    files.weights = weights;
    Imported model = log::stage("import", [&] { return open_model(files)(options.input_shapes); });
    refuse_to_replace(model.files, path);
    return model;
  };
  Imported model = import(options.model, options.arguments["weight"]);
  Imported old_model = import(options.arguments["refit_model"], options.arguments["refit_weight"]);
  const om::Outline old_file = om::read_outline(old_path);
  check_same_flags(options, old_file, messages);

  Report report{.files = {path}};
  report.describe(old_file);
  const Refitted refitted = log::stage("refit", [&] {
    return refit(om::ModelFile::open(old_path), old_model.graph, model.graph, path, options.command);
  });
  report.device_code = fmt::format("by the vendor's compiler, from {}, refitted with {} new constant(s)",
                                   old_path.string(), refitted.changed_constants);
  report.remains = std::make_shared<std::pair<Imported, Imported>>(std::move(model), std::move(old_model));
  return report;
}

}  // namespace omforge
