#include "driver/convert.h"

#include "driver/modes/check_report.h"
#include "driver/modes/modes.h"
#include "driver/page/page.h"
#include "driver/routes.h"
#include "driver/verify/verified.h"

namespace omforge {
namespace {

Report take_route(const Options& options, Messages& messages) {
  switch (options.route) {
    case Route::vendor: return hand_over(options, messages);
    case Route::air: return emit_air(options, messages);
    case Route::refit: return refit_file(options, messages);
    case Route::own_kernels:
    case Route::no_kernels: break;
  }
  if (options.arguments.has("singleop")) return compile_single_ops(options, messages);
  if (options.mode() == "3") return check_model(options, messages);
  if (!options.compiles()) return describe_file(options, messages);
  try {
    return compile_ourselves(options, messages);
  } catch (const Error& error) {
    report_failed_operators(options, error, messages);
    throw;
  }
}

}  // namespace

Report convert(const Options& options, Messages& messages) {
  check_files(options);
  if (options.verifies()) return convert_verified(options, messages, take_route);
  Report report = take_route(options, messages);
  write_page(options, report, nullptr, messages);
  return report;
}

}  // namespace omforge
