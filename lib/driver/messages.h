// What a conversion has to say besides its result, whether or not it succeeds.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <vector>

namespace omforge {

struct Messages {
  std::function<void(std::string_view)> show;  // at once, such as the output of the vendor's compiler
  std::vector<std::string> warnings;           // for after the verdict, as atc has them

  template <class... Args>
  void warn(fmt::format_string<Args...> text, Args&&... args) {
    warnings.push_back(fmt::vformat(text, fmt::make_format_args(args...)));
  }
};

}  // namespace omforge
