#include "core/program.h"

#include "core/copy.h"
#include "core/cube.h"
#include "core/elementwise.h"
#include "core/image.h"
#include "core/index.h"
#include "core/norm.h"
#include "core/pool.h"
#include "core/recurrent.h"
#include "core/reduce.h"
#include "core/sample.h"

namespace omforge {
namespace {

template <class Kernel>
Status run(const Instruction& instruction, const Call& call) {
  if (instruction.parameter_bytes > round_up(sizeof(Kernel), 8)) return Status::bad_program;
  std::byte bytes[round_up(sizeof(Kernel), 8)] = {};
  __builtin_memcpy(bytes, instruction.parameters(), instruction.parameter_bytes);
  return load<Kernel>(bytes).run(call);
}

template <class... Kernel>
Status dispatch(KernelList<Kernel...>, const Instruction& instruction, const Call& call) {
  static constexpr Status (*kernels[])(const Instruction&, const Call&) = {run<Kernel>...};
  return instruction.kernel < sizeof...(Kernel) ? kernels[instruction.kernel](instruction, call)
                                                : Status::bad_program;
}

}  // namespace

Status execute(const Instruction& instruction, std::byte* const* regions, Call call) {
  std::byte** operand = call.operand;
  for (const Address& address : instruction.operands()) {
    *operand++ = address.region == Address::absent ? nullptr : regions[address.region] + address.offset;
  }
  return dispatch(AllKernels{}, instruction, call);
}

}  // namespace omforge
