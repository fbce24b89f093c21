#include "driver/verify/verified.h"

#include "driver/page/page.h"
#include "driver/verify/verify.h"
#include "om/weight_files.h"
#include "support/folders.h"
#include "support/number.h"
#include "support/output_file.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

VerifyRequest request_in(const Options& options) {
  const Arguments& given = options.arguments;
  VerifyRequest request{.repair = options.output + ".keep_dtype", .output = options.output + ".om"};
  request.measure_layers = given.has("report");
  if (given.has("verify_input")) request.inputs.emplace_back(given["verify_input"]);
  if (given.has("verify_expected")) request.expected.emplace_back(given["verify_expected"]);
  request.limit = number_in<double>(given["verify_limit"]);
  return request;
}

fs::path folder_for(const Options& options) {
  const fs::path folder = fs::absolute(options.output).parent_path();
  make_folder(folder);
  return folder;
}

// The models in a folder share one index of their external weights, to which each adds its own.
void copy_weight_index(const fs::path& from_model, const fs::path& to_model) {
  const fs::path index = om::WeightFiles::index_of(from_model);
  if (is_file(index)) write_file(om::WeightFiles::index_of(to_model), MappedFile::open(index)->bytes());
}

void require_passed(const Verdict& verdict) {
  if (!verdict.passed()) throw Error(Code::mismatch, verdict.finding(), verdict.advice());
}

// The vendor's compiler takes long, so it is not started on a model that the simulation finds fault with.
Report simulate_first(const Options& options, Messages& messages,
                      Report (*route)(const Options&, Messages&)) {
  const Verdict verdict =
      verify_conversion(options.arguments, nullptr, request_in(options), folder_for(options));
  messages.show(verdict.figures());
  require_passed(verdict);
  Report report = route(options, messages);
  write_page(options, report, &verdict, messages);
  return report;
}

}  // namespace

Report convert_verified(const Options& options, Messages& messages,
                        Report (*route)(const Options&, Messages&)) {
  if (!options.compiles_ourselves()) return simulate_first(options, messages, route);

  // The file waits beside its place until it has passed, so that an earlier one survives.
  const VerifyRequest request = request_in(options);
  const fs::path target = options.output;
  const Temporary waiting(folder_for(options), Temporary::folder);
  Options aside = options;
  aside.output = waiting.path() / target.filename();
  if (options.has_external_weights()) copy_weight_index(target, aside.output);
  Report report = route(aside, messages);

  const om::ModelFile file = om::ModelFile::open(report.files.back());
  const Verdict verdict = log::stage(
      "verify", [&] { return verify_conversion(options.arguments, &file, request, waiting.path()); });
  messages.show(verdict.figures());
  write_page(options, report, &verdict, messages);
  require_passed(verdict);
  for (fs::path& path : report.files) {
    if (!path.native().starts_with(waiting.path().native())) continue;
    const fs::path place = target.parent_path() / path.lexically_relative(waiting.path());
    move_whole(std::exchange(path, place), place);
  }
  return report;
}

}  // namespace omforge
