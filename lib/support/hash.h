// A 128-bit hash that runs at the speed of memory. It guards against accidents, not against forgers.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace omforge {

class Hash {
 public:
  static constexpr size_t digits = 32;

  Hash();
  ~Hash();

  // Parts do not run together: "ab", "c" differs from "a", "bc".
  Hash& add(std::string_view part);
  std::string hex() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace omforge
