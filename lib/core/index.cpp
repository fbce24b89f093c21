#include "core/index.h"

#include "core/cast.h"

namespace omforge {

Work Gather::work() const { return {slice_bytes == 0 ? 0 : outer * indices, 30 + slice_bytes}; }

Status Gather::run(const Call& call) const {
  for (int64_t unit = call.units.begin; unit < call.units.end; ++unit) {
    auto index = element<int64_t>(call.operand[2], index_dtype, unit % indices);
    if (index < 0) index += axis_size;
    if (index < 0 || index >= axis_size) return Status::index_out_of_range;
    const int64_t slice = unit / indices * axis_size + index;
    __builtin_memcpy(call.operand[0] + unit * slice_bytes, call.operand[1] + slice * slice_bytes,
                     slice_bytes);
  }
  return Status::ok;
}

}  // namespace omforge
