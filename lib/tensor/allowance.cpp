#include "tensor/allowance.h"

#include <set>
#include <utility>

#include "support/error.h"
#include "support/folders.h"
#include "support/text.h"

namespace omforge {
namespace {

constinit thread_local Allowance* current = nullptr;

int64_t total_size(const Allowance::Files& files) {
  std::set<std::filesystem::path> places;  // a model may spell one name in many ways
  int64_t size = 0;
  for (const std::filesystem::path& file : files) {
    if (places.insert(place_of(file)).second) size += size_of_file(file);
  }
  return size;
}

}  // namespace

Allowance::Allowance(std::function<Files()> model_files)
    : model_files_(std::move(model_files)), outer_(std::exchange(current, this)) {}

Allowance::~Allowance() { current = outer_; }

void Allowance::grow_with_model() {
  if (!model_files_) return;
  const int64_t size = total_size(std::exchange(model_files_, nullptr)());
  allowed_ += 64 * size;
  tensors_ = std::min(tensors_ + size, most_tensors);
  bytes_to_fold_ += 8 * size;
  cost_to_fold_ += 100.0 * static_cast<double>(size);
}

void Allowance::spend(int64_t bytes) {
  if (current == nullptr) return;
  current->spent_ += bytes;
  if (current->spent_ > current->allowed_) current->grow_with_model();
  if (current->spent_ <= current->allowed_) return;
  throw Error(Code::unsupported_operator,
              fmt::format("the model needs more than {} of constants that are not in its files",
                          human_bytes(current->allowed_)),
              "give smaller input shapes, or export the model with these constants computed");
}

void Allowance::check_tensor_count(int64_t count) {
  if (current != nullptr && count >= current->tensors_) current->grow_with_model();
  const int64_t most = current != nullptr ? current->tensors_ : most_tensors;
  if (count < most) return;
  throw Error(Code::unsupported_operator, fmt::format("the model has more than {} tensors", most),
              "if a loop is unrolled here, check that it ends, and give it fewer rounds");
}

bool Allowance::spend_on_folding(int64_t bytes, double cost) {
  const bool is_tiny = bytes <= 512 && cost <= 1e4;  // such as shapes, which later nodes must know
  if (current == nullptr || is_tiny) return true;
  const auto fits = [&] { return bytes <= current->bytes_to_fold_ && cost <= current->cost_to_fold_; };
  if (!fits()) current->grow_with_model();
  if (!fits()) return false;
  current->bytes_to_fold_ -= bytes;
  current->cost_to_fold_ -= cost;
  return true;
}

}  // namespace omforge
