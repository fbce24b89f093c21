// Compiling a model again with other flags, to see which of them make it right.
#pragma once

#include "driver/flags/options.h"
#include "driver/verify/closeness.h"
#include "om/load.h"
#include "support/temporary.h"

namespace omforge {

struct Tolerance {
  double limit = 0;
  double unequal = 0;  // the share of an output's whole numbers that may differ

  bool allows(const Closeness& found) const {
    return found.flaw.empty() && (found.whole_numbers ? found.unequal <= unequal : found.error <= limit);
  }
};

// Inputs, and what the source model makes of them.
struct Case {
  std::vector<Tensor> inputs;
  std::vector<Tensor> want;
};

// The same conversion by our own compiler, with no device code, no side files and no verification. Flags
// that it lacks are left out, and named in `left_out`.
Arguments for_the_host(Arguments arguments, Strings* left_out = nullptr);

class Trials {
 public:
  // `arguments` are as for_the_host() gives them.
  Trials(Arguments arguments, const std::filesystem::path& scratch_parent);

  const Arguments& arguments() const { return arguments_; }
  const std::filesystem::path& folder() const { return scratch_.path(); }

  Options options() const { return options_for(arguments_); }
  om::ModelFile compile(const Arguments& arguments) const;

  // Nothing if that fails, as it does when the files that the flags name are gone.
  std::optional<om::ModelFile> try_to_compile(const Arguments& arguments) const;

 private:
  Options options_for(Arguments arguments) const;

  Arguments arguments_;
  Temporary scratch_;
};

bool passes(const om::ModelFile& file, std::span<const Case> cases, const Tolerance& tolerance);

}  // namespace omforge
