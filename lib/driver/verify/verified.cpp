#include "driver/verify/verified.h"

#include "driver/page/page.h"
#include "driver/verify/verify.h"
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
  if (!given.has("verify_limit")) return request;
  request.limit = number_in<double>(given["verify_limit"]);
  if (request.limit && *request.limit >= 0) return request;
  throw Error(Code::bad_value, fmt::format("--verify_limit cannot be \"{}\"", given["verify_limit"]),
              "give a relative error, such as 0.01");
}

fs::path folder_for(const Options& options) {
  const fs::path folder = fs::absolute(options.output).parent_path();
  make_folder(folder);
  return folder;
}

// The models in a folder share one index of their external weights, to which each adds its own.
void copy_weight_index(const fs::path& from_model, const fs::path& to_model) {
  const fs::path index = "weight/meta.json";
  if (!is_file(from_model.parent_path() / index)) return;
  write_file(to_model.parent_path() / index, MappedFile::open(from_model.parent_path() / index)->bytes());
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

bool wants_verification(const Options& options) {
  const Arguments& given = options.arguments;
  if (!options.compiles() || given.has("singleop")) return false;
  return given.has("verify")
             ? given["verify"] == "true"
             : given.has("verify_input") || given.has("verify_expected") || given.has("verify_limit");
}

Report convert_verified(const Options& options, Messages& messages,
                        Report (*route)(const Options&, Messages&)) {
  if (!options.compiles_ourselves()) return simulate_first(options, messages, route);

  // The file waits beside its place until it has passed, so that an earlier one survives.
  const VerifyRequest request = request_in(options);
  const fs::path target = options.output;
  const Temporary waiting(folder_for(options), Temporary::folder);
  Options aside = options;
  aside.output = waiting.path() / target.filename();
  if (is_among(options.arguments["external_weight"], "1|2")) copy_weight_index(target, aside.output);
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

void write_page(const Options& options, Report& report, const Verdict* verdict, Messages& messages) {
  const fs::path page = options.arguments["report"];
  if (page.empty()) return;
  if (report.files.empty() || report.files.back().extension() != ".om")
    return messages.warn("--report describes an .om file, and this command writes none");
  write_report(page, om::ModelFile::open(report.files.back()), verdict);
  report.files.insert(report.files.begin(), page);
}

}  // namespace omforge
