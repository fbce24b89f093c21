#include "core/launch.h"

#include <algorithm>

#include "core/program.h"

namespace omforge {

Status launch(const std::byte* args) {
  const auto head = load<LaunchHead>(args);
  const int64_t count = head.address_count;
  const std::byte* const addresses = args + sizeof head;
  if (count < 2 || head.size != sizeof head + count * sizeof(void*) + sizeof(Launch))
    return Status::bad_program;
  const auto address = [&](int64_t index) { return load<std::byte*>(addresses + index * sizeof(void*)); };
  const auto task = load<Launch>(addresses + count * sizeof(void*));

  std::byte* const program = address(task.input_count);
  if (load<ProgramHeader>(program).version != ProgramHeader::current_version) return Status::bad_program;
  auto** const regions = static_cast<std::byte**>(__builtin_alloca(count * sizeof(void*)));
  regions[Address::weights] = program - task.program_offset;
  regions[Address::arena] = address(count - 1);
  for (int64_t port = 0; port < count - 2; ++port) {
    regions[Address::first_port + port] = address(port < task.input_count ? port : port + 1);
  }
  std::byte* const saved = regions[Address::arena] + task.scratch_offset;
  std::byte* scratch = saved + sizeof(Progress);
  scratch += -reinterpret_cast<uintptr_t>(scratch) % scratch_alignment;

  Progress at = task.is_first != 0 ? Progress{sizeof(ProgramHeader), 0} : load<Progress>(saved);
  Status status = Status::ok;
  const int64_t end = load<ProgramHeader>(program).size;
  for (int64_t left = task.budget; left > 0 && at.instruction < end;) {
    const Instruction& step = instruction_at(program, at.instruction);
    const int64_t cost = std::max<int64_t>(step.work.unit_cost, 1);
    const int64_t taken = std::clamp<int64_t>(left / cost, 1, step.work.units - at.unit);
    status = execute(step, regions, {.units = {at.unit, at.unit + taken}, .scratch = scratch});
    if (status != Status::ok) break;
    left -= taken * cost;
    at.unit += taken;
    if (at.unit == step.work.units) at = {successor(program, at.instruction, regions), 0};
  }
  store(saved, at);
  return status;
}

}  // namespace omforge
