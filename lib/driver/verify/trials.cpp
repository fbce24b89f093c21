#include "driver/verify/trials.h"

#include "driver/routes.h"
#include "driver/run/run_model.h"

namespace omforge {

Arguments for_the_host(Arguments arguments, Strings* left_out) {
  arguments.unknown.clear();
  std::erase_if(arguments.known, [&](const Argument& argument) {
    const Flag& flag = *argument.flag;
    if (flag.route == Flag::ours) return !flag.changes_graph && flag.name != "auto_keep_dtype";
    const bool only_tells =
        flag.takes.kind == Takes::destination ||
        is_among(flag.name, "log|mode|display_model_info|export_compile_stat|save_original_model");
    if (only_tells || flag.built_in || !flag.needs_vendor(argument.value)) return only_tells;
    if (left_out != nullptr) left_out->push_back(argument.word());
    return true;
  });
  arguments.set("kernels", "none");
  arguments.set("export_compile_stat", "0");
  return arguments;
}

Trials::Trials(Arguments arguments, const std::filesystem::path& scratch_parent)
    : arguments_(std::move(arguments)), scratch_(scratch_parent, Temporary::folder) {}

Options Trials::options_for(Arguments arguments) const {
  arguments.set("output", folder() / "trial");
  Messages unheard;
  return parse_options(std::move(arguments), "", unheard);
}

om::ModelFile Trials::compile(const Arguments& arguments) const {
  Messages unheard{[](std::string_view) {}};
  return om::ModelFile::open(compile_ourselves(options_for(arguments), unheard).files.back());
}

std::optional<om::ModelFile> Trials::try_to_compile(const Arguments& arguments) const try {
  return compile(arguments);
} catch (const Error& error) {
  log::info("a trial conversion failed: {}", error.headline());
  return std::nullopt;
}

bool passes(const om::ModelFile& file, std::span<const Case> cases, const Tolerance& tolerance) try {
  const om::LoadedModel loaded = om::load_model(file);
  const auto is_near = [&](const Tensor& got, const Tensor& want) {
    return tolerance.allows(closeness(got, want));
  };
  return std::ranges::all_of(cases, [&](const Case& one) {
    return std::ranges::equal(run_model(loaded, one.inputs), one.want, is_near);
  });
} catch (const Error& error) {
  log::info("a trial run failed: {}", error.headline());
  return false;
}

}  // namespace omforge
