// Proving on the host that a converted file computes what its source model does.
#pragma once

#include "driver/report.h"
#include "driver/verify/verdict.h"

namespace omforge {

// Arrays are named as find_inputs() and find_outputs() take them.
struct VerifyRequest {
  Strings inputs;          // seeded ones for each gear, if there are none
  Strings expected;        // by another runtime
  Strings device_outputs;  // that the file gave on a device
  std::optional<double> limit;
  std::filesystem::path repair;  // where to write a list for --keep_dtype, if precision is the cause
  std::filesystem::path output;  // where the file is to go, which must not be one of the model's own
  bool measure_layers = false;   // for a page
  bool compare_weights = false;  // with those of a fresh conversion, which a file just made has no need of
};

// `arguments` are those of the conversion. Without a file, or for one of the vendor's, our own compilation is
// verified in its place.
Verdict verify_conversion(const Arguments& arguments, const om::ModelFile* file, const VerifyRequest& request,
                          const std::filesystem::path& scratch_parent);

// With the flags that the file records, and `given` on top of those.
Verdict verify_file(const std::filesystem::path& path, const Arguments& given, VerifyRequest request);

}  // namespace omforge
