#include "driver/verify/runs.h"

#include "driver/run/run_model.h"
#include "driver/run/ungroup.h"
#include "driver/verify/seeded.h"
#include "ops/aipp.h"

namespace omforge {
namespace {

bool holds_aipp_settings(const Value& input) {
  return !input.uses.empty() && input.uses[0].node->is("Aipp") && input.uses[0].slot == 1;
}

size_t index_of(const Value& input) { return input.producer->attr<int64_t>("index"); }

void note_image(const Step& step, FileRun& run) {
  if (step.node.is("Aipp")) run.images[index_of(*step.node.input(0))] = step.results[0].plain();
}

FileRun trace(const std::shared_ptr<const NamedModel>& model, std::span<const Tensor> inputs) {
  FileRun result{.traced = model};
  try {
    result.outputs = run_model(model->loaded, inputs, [&](const Step& step) {
      result.trace.record(step);
      note_image(step, result);
    });
  } catch (const Error& error) {
    if (result.trace.values().empty()) throw;  // the inputs were refused
    result.failure = error;
  }
  return result;
}

// Nothing if the run fails.
std::optional<FileRun> run_untraced(const om::LoadedModel& model, std::span<const Tensor> inputs) try {
  FileRun result;
  const auto has_aipp = [](const Value* input) { return aipp_reading(*input) != nullptr; };
  const Observer observe = [&](const Step& step) { note_image(step, result); };
  const bool observes = std::ranges::any_of(gears_of(model.graph).front()->inputs(), has_aipp);
  result.outputs = run_model(model, inputs, observes ? observe : nullptr);
  return result;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

Tracer::Tracer(const om::ModelFile& file)
    : file_(file), whole_(std::make_shared<NamedModel>(om::load_model(file))) {}

// The outputs are always the file's own. Its groups' members are traced only if they lead to the same, which
// they do not where the fault lies in the groups or in the memory plan.
FileRun Tracer::run(std::span<const Tensor> inputs, Detail detail) {
  std::optional<FileRun> plain = run_untraced(whole_->loaded, inputs);
  if (plain && detail == Detail::outputs) return std::move(*plain);
  if (!ungrouped_) {
    auto opened = load_ungrouped(file_);
    ungrouped_ = opened ? std::make_shared<NamedModel>(std::move(*opened)) : nullptr;
  }
  if (*ungrouped_) {
    FileRun members = trace(*ungrouped_, inputs);
    const std::vector<Tensor> outputs = plain ? plain->outputs : std::vector<Tensor>();
    if (std::ranges::equal(members.outputs, outputs, {}, &Tensor::bytes, &Tensor::bytes)) return members;
  }
  return trace(whole_, inputs);
}

SourceRun run_source(const Source& source, const Graph& file, std::span<const Tensor> inputs,
                     const FileRun& file_run, Detail detail) {
  const std::vector<const Value*> ports = file.inputs();
  std::vector<InputShape> shapes;
  std::map<std::string, Tensor> arrays;
  for (const Value* input : gears_of(file).front()->inputs()) {
    if (holds_aipp_settings(*input)) continue;
    const size_t index = index_of(*input);
    const auto image = file_run.images.find(index);
    if (aipp_reading(*input) != nullptr && image == file_run.images.end())
      throw Error(file_run.failure.value());
    const Tensor& array = image != file_run.images.end() ? image->second : inputs[index];
    const std::string& name = ports.at(index)->producer->name;
    shapes.push_back({name, array.dims});
    arrays[name] = array;
  }
  SourceRun result{source(shapes)};
  std::vector<Tensor> ordered;
  for (const Value* input : result.model.graph.inputs()) {
    const auto array = arrays.find(input->producer->name);
    if (array == arrays.end()) {
      throw Error(Code::bad_value,
                  fmt::format("the file lacks the model's input \"{}\"", input->producer->name),
                  "give the model that the file was made from");
    }
    ordered.push_back(array->second);
  }
  const Observer record = [&](const Step& step) { result.trace.record(step); };
  result.outputs = run_unplanned(result.model.graph, ordered, detail == Detail::layers ? record : nullptr);
  return result;
}

Seeded seeded_inputs(const Source& source, const Graph& gear, const Slots& slots) {
  std::vector<Tensor> arrays(slots.size());
  std::vector<InputShape> shapes;
  for (const Value* input : gear.inputs()) {
    if (holds_aipp_settings(*input)) continue;
    const size_t index = index_of(*input);
    const Node* aipp = aipp_reading(*input);
    shapes.push_back(
        {slots[index].name, (aipp != nullptr ? aipp->output()->type : slots[index].type).sizes()});
    if (aipp == nullptr) continue;
    const RawImages images = seeded_images(*aipp, index);
    arrays[index] = images.pixels;
    if (images.settings) arrays[index_of(*aipp->input(1))] = *images.settings;
  }
  Imported model = source(shapes);
  for (const Value* input : model.graph.inputs()) {
    const size_t index = std::ranges::find(slots, input->producer->name, &Slot::name) - slots.begin();
    if (index < slots.size() && arrays[index].data == nullptr) arrays[index] = seeded_input(*input, index);
  }
  return {std::move(arrays), std::move(model)};
}

double limit_for(const Graph& graph) {
  double limit = float32_limit;
  for_each_node(graph, [&](const Node& node) {
    if (kind_of(node) == Kind::boundary && !node.is("Data")) return;
    for (const Value& output : node.outputs) {
      const DType dtype = output.type.dtype;
      if (is_float(dtype) && size_of(dtype) == 2) limit = std::max(limit, float16_limit);
      // A picture of bytes that is only an input or an output does not make a model a quantised one.
      const auto is_inner = [](const Use& use) { return !use.node->is("NetOutput"); };
      if (is_integer(dtype) && size_of(dtype) == 1 && node.input(0) != nullptr &&
          is_float(node.input_type(0).dtype) && std::ranges::any_of(output.uses, is_inner))
        limit = quantised_limit;
    }
  });
  return limit;
}

}  // namespace omforge
