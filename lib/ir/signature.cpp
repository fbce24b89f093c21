#include "ir/signature.h"

#include "ir/scanner.h"

namespace omforge {

Signature Signature::parse(std::string_view text) {
  Scanner in(text);
  const auto ports = [&] {
    std::vector<Port> result;
    in.list("(", ")", [&] {
      const std::string_view name = in.word();
      result.push_back({name, in.accept("?")   ? Port::optional
                              : in.accept("*") ? Port::repeated
                                               : Port::required});
    });
    return result;
  };
  Signature signature{.name = in.word(), .inputs = ports()};
  in.expect("->");
  signature.outputs = ports();
  signature.attrs = in.attrs();
  return signature;
}

}  // namespace omforge
