#include "exec/host.h"

#include "support/error.h"
#include "support/parallel.h"

namespace omforge {
namespace {

// Waking a thread for less work than this, in Work's units of cost, would not pay.
constexpr double cost_per_part = 500'000;

void check(Status status) {
  if (status == Status::index_out_of_range) {
    throw Error(Code::bad_value, "an index is out of range",
                "check the inputs that the model uses as indices");
  }
  if (status == Status::branch_cannot_work) {
    throw Error(Code::invalid_model, "the inputs chose a branch of the model that could not be converted",
                "converting warns of such a branch and says why: give the --input_shape that it needs, "
                "or, if it is for training, inputs that do not choose it");
  }
  ensure(status == Status::ok, "a program is malformed");
}

}  // namespace

void run_on_host(const Program& program, std::span<std::byte* const> regions, bool reproducible,
                 const std::function<void(Lowering::Label)>& reached) {
  std::vector<std::shared_ptr<std::byte>> scratch(worker_count());
  const auto* const code = reinterpret_cast<const std::byte*>(program.bytes().data());
  for (int64_t at = sizeof(ProgramHeader); at < std::ssize(program.bytes());
       at = successor(code, at, regions.data())) {
    if (reached) reached(at);
    const Instruction& instruction = instruction_at(code, at);
    const Work& work = instruction.work;
    const double worthwhile =
        static_cast<double>(work.units) * static_cast<double>(work.unit_cost) / cost_per_part;
    const int64_t parts = std::clamp<int64_t>(truncate<int64_t>(worthwhile), 1,
                                              std::min<int64_t>(work.units, 4 * worker_count()));
    parallel_for(parts, [&](int64_t part, int worker) {
      if (!scratch[worker]) scratch[worker] = allocate(program.needs().scratch_bytes);
      check(execute(instruction, regions.data(),
                    {.units = {work.units * part / parts, work.units * (part + 1) / parts},
                     .scratch = scratch[worker].get(),
                     .reproducible = reproducible}));
    });
  }
}

}  // namespace omforge
