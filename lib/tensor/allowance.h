// A cap on the memory of the constants that omforge makes itself: tables, dense forms and folded results.
#pragma once

#include <cstdint>
#include <functional>

namespace omforge {

// Each such constant has a limit of its own, but a small file can ask for any number of them. While one of
// these exists, this thread may make only a fixed amount, and an amount that grows with the model.
class Allowance {
 public:
  // `model_bytes` is asked only if the fixed part runs out.
  explicit Allowance(std::function<int64_t()> model_bytes);
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance();

  // Refuses the model if it has run out.
  static void spend(int64_t bytes);

 private:
  std::function<int64_t()> model_bytes_;
  Allowance* outer_;
  int64_t allowed_ = int64_t{2} << 30;
  int64_t spent_ = 0;
};

}  // namespace omforge
