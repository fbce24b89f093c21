#include "tensor/allowance.h"

#include <utility>

#include "support/error.h"
#include "support/text.h"

namespace omforge {
namespace {

constinit thread_local Allowance* current = nullptr;

}  // namespace

Allowance::Allowance(std::function<int64_t()> model_bytes)
    : model_bytes_(std::move(model_bytes)), outer_(std::exchange(current, this)) {}

Allowance::~Allowance() { current = outer_; }

void Allowance::spend(int64_t bytes) {
  if (current == nullptr) return;
  current->spent_ += bytes;
  if (current->spent_ > current->allowed_ && current->model_bytes_)
    current->allowed_ += 64 * std::exchange(current->model_bytes_, nullptr)();
  if (current->spent_ <= current->allowed_) return;
  throw Error(Code::unsupported_operator,
              fmt::format("the model needs more than {} of constants that are not in its files",
                          human_bytes(current->allowed_)),
              "give smaller input shapes, or export the model with these constants computed");
}

}  // namespace omforge
