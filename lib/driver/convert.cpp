#include "driver/convert.h"

#include "driver/routes.h"

namespace omforge {

Report convert(const Options& options, Messages& messages) {
  check_files(options);
  switch (options.route) {
    case Route::vendor: return hand_over(options, messages);
    case Route::air: return emit_air(options, messages);
    case Route::refit: return refit_file(options, messages);
    case Route::own_kernels:
    case Route::no_kernels: break;
  }
  return compile_ourselves(options, messages);
}

}  // namespace omforge
