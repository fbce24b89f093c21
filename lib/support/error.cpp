#include "support/error.h"

#include "support/text.h"

namespace omforge {
namespace {

std::string_view usual_fix(Code code) {
  switch (code) {
    case Code::unreadable_file: return "check the path, and that you may read the file";
    case Code::unwritable_file: return "choose a folder that you may write to and that has room";
    case Code::unloadable_model:
    case Code::empty_graph:
    case Code::no_graph: return "copy or export the model again";
    case Code::invalid_model:
      return "check that --input_shape gives sizes this model was made for; if it does, export the model "
             "again";
    case Code::unsupported_operator:
      return "export the model without this operator or setting; docs/operators.md lists what is supported";
    case Code::internal: return "this is a fault in omforge: please report it with the command and the model";
    default: return "see --help";
  }
}

}  // namespace

Error::Error(Code code, std::string what, std::string fix)
    : code_(code),
      what_(std::move(what)),
      fix_(fix.empty() ? std::string(usual_fix(code)) : std::move(fix)) {}

void throw_error(Code code, fmt::string_view text, fmt::format_args args) {
  throw Error(code, fmt::vformat(text, args));
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Code::internal, "out of memory", "free some memory, or give smaller input shapes"};
  } catch (const std::exception& other) {
    return {Code::internal, other.what()};
  }
}

void Error::locate(std::string place) {
  if (place_.empty()) place_ = std::move(place);
}

std::string Error::headline() const { return place_.empty() ? what_ : fmt::format("{}: {}", place_, what_); }

std::string Error::report() const {
  return fmt::format("E{}: {}\n        Solution: {}\n", static_cast<int>(code_), printable(headline()),
                     printable(fix_));
}

}  // namespace omforge
