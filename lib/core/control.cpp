#include "core/control.h"

#include "core/cast.h"

namespace omforge {

bool Jump::taken(const std::byte* operand) const {
  return operand == nullptr || element<int64_t>(operand, dtype, 0) != expected;
}

Status FindGear::run(const Call& call) const {
  const auto number = [&](int operand, int64_t index) {
    return element<int32_t>(call.operand[operand], DType::i32, index);
  };
  // The runtime writes int64 into a buffer with room for that. No size is 0, so a high half gives it away.
  const int64_t step = length > 1 && number(1, 1) == 0 ? 2 : 1;
  int32_t found = -1;
  for (int32_t gear = 0; gear < gears; ++gear) {
    int64_t same = 0;
    while (same < length && number(1, same * step) == number(2, gear * length + same)) ++same;
    if (same == length) found = gear;
  }
  store(call.operand[0], found);
  return Status::ok;
}

}  // namespace omforge
