#include "driver/run/run_file.h"

#include <chrono>

#include "driver/flags/input_shape.h"
#include "driver/flags/options.h"
#include "driver/run/array_files.h"
#include "driver/run/run_model.h"
#include "driver/run/run_watchers.h"
#include "driver/run/ungroup.h"
#include "exec/run.h"
#include "support/folders.h"
#include "support/output_file.h"
#include "support/parallel.h"
#include "support/text.h"
#include "tensor/npy.h"

namespace omforge {
namespace {

std::string write_outputs(std::span<const Tensor> outputs, const Sample& inputs, const std::string& stem,
                          bool raw) {
  const auto path_of = [&](size_t i) { return fmt::format("{}output_{}.{}", stem, i, raw ? "bin" : "npy"); };
  for (size_t i = 0; i < outputs.size(); ++i) {
    for (const Sample::File& input : inputs.files) refuse_to_replace({&input.path, 1}, path_of(i));
  }
  std::string text;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    const std::string path = path_of(i);
    if (raw)
      write_file(path, output.bytes());
    else
      write_npy(path, output);
    text += fmt::format("Wrote {}  {}{}\n", printable(path), name_of(output.dtype), to_string(output.dims));
  }
  return text;
}

std::string time_runs(const om::LoadedModel& model, std::span<const Tensor> inputs, int count) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double, std::milli> best = Clock::duration::max();
  for (int i = 0; i < count; ++i) {
    const Clock::time_point start = Clock::now();
    run_model(model, inputs);
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  return fmt::format("Best of {} runs on {} thread(s) of this host: {:.3f} ms\n", count, worker_count(),
                     best.count());
}

}  // namespace

std::string run_file(const om::ModelFile& file, const RunRequest& request) {
  const om::LoadedModel model = om::load_model(file);
  const auto ungrouped = request.dump.empty() ? std::nullopt : load_ungrouped(file);
  const om::LoadedModel& layers = ungrouped ? *ungrouped : model;
  std::vector<Slots> gears =
      input_slots(model.graph, parse_input_shapes(request.input_shape, /*with_gears=*/false));
  for (Slots& slots : gears) {  // a raw file holds a blocked input as the device takes it
    for (size_t i = 0; i < slots.size(); ++i) {
      Type& type = slots[i].type;
      const Layout& layout = model.graph.inputs()[i]->type.layout;
      if (!layout.plain()) type = Type::of(type.dtype, Type{type.dtype, type.dims, layout}.stored_sizes());
    }
  }
  std::string text;
  for (const Sample& sample : find_inputs(request.inputs)) {
    const std::vector<Tensor> inputs = read_inputs(sample, gears);
    const std::string stem = request.output_folder / (sample.name.empty() ? "" : sample.name + "_");
    std::optional<LayerDump> dump;  // first, since it may refuse a name
    if (!request.dump.empty()) dump.emplace(layers, request.dump, stem + "layers");
    text +=
        write_outputs(as_delivered(model.graph, run_model(model, inputs)), sample, stem, request.raw_outputs);
    if (dump) {
      run_model(layers, inputs, std::ref(*dump));
      text += dump->finish();
    }
    if (request.profile) {
      Profile profile(model);
      for (int i = 0; i < request.repeat; ++i) {
        run_model(model, inputs, std::ref(profile));
        profile.end_run();
      }
      text += profile.finish(stem + "profile.json");
    }
    if (request.repeat > 1) text += time_runs(model, inputs, request.repeat);
  }
  return text;
}

}  // namespace omforge
