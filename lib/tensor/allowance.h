// Caps on what a model can make omforge build: its tensors, the work of folding, and new constants.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

namespace omforge {

inline constexpr int64_t most_tensors = 1 << 22;  // about what the graph's 2 GiB in a file can hold

// Each new constant has a limit of its own, but a small file can ask for any number of them. While one of
// these exists, this thread may make only a fixed amount, and an amount that grows with the model.
class Allowance {
 public:
  using Files = std::vector<std::filesystem::path>;

  // `model_files` is asked only if a fixed part runs out.
  explicit Allowance(std::function<Files()> model_files);
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance();

  // Refuses the model if it has run out.
  static void spend(int64_t bytes);

  // Refuses the model if its graph has this many tensors and may have no more. Each takes about 600 bytes.
  static void check_tensor_count(int64_t count);

  // Folding stops sooner, since what is left over can run on the device. The cost is in the units of Work.
  static bool spend_on_folding(int64_t bytes, double cost);

 private:
  void grow_with_model();

  std::function<Files()> model_files_;
  Allowance* outer_;
  int64_t allowed_ = int64_t{2} << 30;
  int64_t spent_ = 0;
  int64_t tensors_ = 1 << 20;
  int64_t bytes_to_fold_ = int64_t{1} << 30;
  double cost_to_fold_ = 3e10;
};

}  // namespace omforge
