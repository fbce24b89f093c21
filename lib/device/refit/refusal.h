// How refit says no.
#pragma once

#include "ops/op.h"

namespace omforge::refitting {

[[noreturn]] inline void refuse(std::string place, std::string why,
                                std::string fix = "compile the new model afresh, without --refit") {
  Error error(Code::cannot_refit, std::move(why), std::move(fix));
  error.locate(std::move(place));
  throw std::move(error);
}

[[noreturn]] inline void refuse_source(std::string place, std::string_view evidence) {
  refuse(std::move(place), fmt::format("the old model does not seem to be the file's source: {}", evidence),
         "give as --refit_model the model that the file was made from, with the same input shapes; if it is "
         "that model, compile the new one afresh");
}

}  // namespace omforge::refitting
