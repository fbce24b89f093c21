// Compiled once for each vector instruction set. All is done in integers, so each gives the same result.
#include "core/tally.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tally.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace omforge::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

void add_to_tally(Tally& tally, std::span<const float> values) {
  constexpr hn::CappedTag<float, Tally::block> floats;
  constexpr hn::RebindToSigned<decltype(floats)> d;
  const auto zero = hn::Zero(d), none = hn::Set(d, INT32_MAX), infinity = hn::Set(d, 0x7f800000);
  auto count = zero, high_sum = zero, low_sum = zero, peak = zero, least = none;
  for (size_t i = 0; i < values.size(); i += hn::Lanes(d)) {
    const auto magnitude = hn::And(hn::BitCast(d, hn::LoadU(floats, &values[i])), none);
    const auto counts = hn::And(hn::Gt(magnitude, zero), hn::Lt(magnitude, infinity));
    const auto bits = hn::IfThenElseZero(counts, magnitude);
    count = hn::Sub(count, hn::VecFromMask(d, counts));
    high_sum = hn::Add(high_sum, hn::ShiftRight<16>(bits));
    low_sum = hn::Add(low_sum, hn::And(bits, hn::Set(d, 0xffff)));
    peak = hn::Max(peak, bits);
    least = hn::Min(least, hn::IfThenElse(counts, bits, none));
  }
  const auto total = [&](auto lanes) HWY_ATTR -> int64_t { return hn::GetLane(hn::SumOfLanes(d, lanes)); };
  tally.count += total(count);
  tally.sum_of_bits += (total(high_sum) << 16) + total(low_sum);
  tally.peak = std::max(tally.peak, hn::GetLane(hn::MaxOfLanes(d, peak)));
  tally.least = std::min(tally.least, hn::GetLane(hn::MinOfLanes(d, least)));
}

}  // namespace omforge::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omforge {

HWY_EXPORT(add_to_tally);

void Tally::add(std::span<const float> values) { HWY_DYNAMIC_DISPATCH(add_to_tally)(*this, values); }

}  // namespace omforge
#endif
