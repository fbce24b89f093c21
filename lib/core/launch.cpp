#include "core/launch.h"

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
  std::byte* scratch = regions[Address::arena] + task.scratch_offset;
  scratch += -reinterpret_cast<uintptr_t>(scratch) % scratch_alignment;

  const auto at = [&](int64_t offset) { return reinterpret_cast<const Instruction*>(program + offset); };
  const Instruction* const last = at(task.end.instruction);
  int64_t first_unit = task.begin.unit;
  for (const Instruction* step = at(task.begin.instruction); step <= last;
       step = step->next(), first_unit = 0) {
    const Range units{first_unit, step == last ? task.end.unit : step->work.units};
    if (units.size() == 0) break;
    const Status status = execute(*step, regions, {.units = units, .scratch = scratch});
    if (status != Status::ok) return status;
  }
  return Status::ok;
}

}  // namespace omforge
