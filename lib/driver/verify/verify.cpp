#include "driver/verify/verify.h"

#include "driver/flags/recorded.h"
#include "driver/verify/repair.h"
#include "driver/verify/seeded.h"
#include "om/maker.h"
#include "om/queries.h"
#include "support/folders.h"
#include "support/text.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

std::string shapes_of(std::span<const Tensor> arrays) {
  return join(arrays, " ", [](const Tensor& array) { return to_string(array.dims); });
}

class Verifier {
 public:
  Verifier(const Trials& trials, const om::ModelFile& file, const om::ModelFile& for_device,
           const VerifyRequest& request, Verdict& verdict)
      : trials_(trials),
        options_(trials.options()),
        source_(open_model(options_.model_files())),
        file_(file),
        tracer_(file),
        file_limit_(limit_for(tracer_.graph())),
        ports_(om::interface_of(for_device.def()).outputs),
        request_(request),
        detail_(request.measure_layers ? Detail::layers : Detail::outputs),
        verdict_(verdict) {}

  void run() {
    // A wrong weight may hardly show on these inputs, and ruin others.
    if (request_.compare_weights && !request_.limit && !verdict_.simulated)
      right_weights_ = with_right_weights(file_, trials_);
    const std::vector<Slots> gears = input_slots(tracer_.graph());
    if (!request_.inputs.empty()) {
      for (const Sample& sample : find_inputs(request_.inputs)) {
        check(sample, run_both(source_, read_inputs(sample, gears), detail_),
              sample.name.empty() ? "the given inputs" : sample.name);
      }
    } else {
      for (size_t gear = 0; gear < gears.size(); ++gear)
        check_seeded(*gears_of(tracer_.graph())[gear], gears[gear]);
    }
    if (!suspects_.empty() && !request_.repair.empty()) repair();
  }

 private:
  struct Runs {
    std::vector<Tensor> inputs;
    FileRun ours;
    SourceRun source;
  };

  Runs run_both(const Source& source, const std::vector<Tensor>& inputs, Detail detail) {
    FileRun ours = tracer_.run(inputs, detail);
    SourceRun theirs = run_source(source, tracer_.graph(), inputs, ours, detail);
    return {inputs, std::move(ours), std::move(theirs)};
  }

  Runs run_seeded(const Graph& gear, const Slots& slots) {
    Seeded seeded = seeded_inputs(source_, gear, slots);
    return run_both([&](auto /*shapes*/) { return std::move(seeded.model); }, seeded.inputs, detail_);
  }

  // Free sizes may have to agree in ways that no range says, so the model itself may refuse a guess.
  void check_seeded(const Graph& gear, const Slots& slots) {
    const bool varies = std::ranges::any_of(slots, [](const Slot& slot) { return !slot.type.fixed(); });
    const std::vector<SeededSize> sizes = sizes_to_try(slots);
    size_t left_out = 0;
    for (const auto& [guesses, is_promised] : sizes) {
      std::optional<Runs> runs;
      std::string refusal;
      for (auto guess = guesses.begin(); guess != guesses.end() && !runs; ++guess) {
        try {
          runs = run_seeded(gear, *guess);
        } catch (const Error& error) {
          if (!varies || (error.code() != Code::invalid_model && error.code() != Code::bad_value)) throw;
          if (!refusal.empty()) continue;
          const auto dims = [](const Slot& slot) { return to_string(slot.type.dims); };
          refusal = fmt::format("seeded inputs {} do not suit the model: {}", join(*guess, " ", dims),
                                error.headline());
        }
      }
      if (runs) {
        check({}, *runs, "seeded inputs " + shapes_of(runs->inputs));
      } else if (is_promised || ++left_out == sizes.size()) {
        throw Error(
            Code::bad_value, refusal,
            "give ranges whose upper ends the model can take together, or real inputs in --verify_input");
      } else {
        verdict_.notes.push_back(fmt::format("One size was left out, since {}.", printable(refusal)));
      }
    }
  }

  void check(const Sample& sample, const Runs& runs, const std::string& title) {
    const auto& [inputs, ours, source] = runs;
    if (source.outputs.size() != ports_.size()) {
      throw Error(
          Code::bad_value,
          fmt::format("the file has {} output(s), and the model {}", ports_.size(), source.outputs.size()),
          "give the model that the file was made from, and its --out_nodes");
    }
    for (const fs::path& path : {request_.repair, request_.output})
      refuse_to_replace(source.model.files, path);
    const double usual = options_.precision == Precision::origin && request_.device_outputs.empty()
                             ? float32_limit
                             : float16_limit;
    tolerance_ = {request_.limit.value_or(std::max({usual, limit_for(source.model.graph), file_limit_})),
                  request_.limit.value_or(0)};
    cases_.push_back({inputs, source.outputs});
    if (request_.measure_layers) measure_layers(runs);

    const auto read = [&](const Strings& words) {
      return read_outputs(find_outputs(words, sample), output_slots(source));
    };
    // The simulation is only of interest beside a device's outputs if those are wrong.
    if (!request_.device_outputs.empty() &&
        compare("The device against the model, on " + title, read(request_.device_outputs), source.outputs))
      return;
    const std::string subject = verdict_.simulated ? "The simulation" : "The file";
    const bool agrees =
        compare(fmt::format("{} against the model, on {}", subject, title), ours.outputs, source.outputs);
    if (ours.failure) verdict_.tables.back().failure = ours.failure->headline();
    if (!request_.expected.empty() && !ours.failure) {
      const std::vector<Tensor> expected = read(request_.expected);
      if (!compare(subject + " against the expected outputs", ours.outputs, expected))
        compare("The model, as omforge reads it, against the expected outputs", source.outputs, expected);
    }
    note_silent_outputs(source.outputs);
    const bool passed = agrees && !ours.failure;
    if (!verdict_.diagnosis && (!passed || right_weights_)) look_for_cause(inputs, passed);
  }

  void measure_layers(const Runs& runs) {
    const Layers layers(runs.source.trace, *runs.ours.traced, runs.ours.trace, tolerance_.limit);
    for (const Layer& layer : layers.all()) {
      double& worst = verdict_.layer_errors[layer.value->producer->name];
      worst = std::max(worst, layer.error);
    }
  }

  void look_for_cause(const std::vector<Tensor>& inputs, bool passed) {
    const Runs traced = run_both(source_, inputs, Detail::layers);
    const Mismatch mismatch{file_, traced.ours, traced.source, cases_.back(), tolerance_};
    verdict_.diagnosis = passed ? find_wrong_weights(mismatch, *right_weights_) : diagnose(mismatch, trials_);
    if (verdict_.diagnosis && verdict_.diagnosis->cause == Diagnosis::precision)
      suspects_ = suspects(traced.source, verdict_.diagnosis->node);
  }

  void note_silent_outputs(std::span<const Tensor> outputs) {
    for (size_t i = 0; i < outputs.size() && request_.inputs.empty(); ++i) {
      Sketch sketch;
      sketch.add(outputs[i]);
      const std::string note = fmt::format(
          "The output \"{}\" is empty or all but zero on seeded inputs, which proves little; give real ones.",
          ports_[i].name);
      if (sketch.peak() < 1e-5 && std::ranges::count(verdict_.notes, note) == 0)
        verdict_.notes.push_back(note);
    }
  }

  OutputTypes types_of_output(size_t index) const {
    const DType in_model = cases_.back().want[index].dtype;
    return {in_model, find_dtype(&DTypeInfo::api, ports_[index].dtype).value_or(in_model)};
  }

  // Other runtimes know an output by its tensor's name. Raw files have the types that applications get.
  Slots output_slots(const SourceRun& source) const {
    Slots slots;
    for (size_t i = 0; i < ports_.size(); ++i) {
      const DType dtype = types_of_output(i).file;
      const std::string& tensor = source.model.graph.output_names[i].tensor;
      slots.push_back({tensor.empty() ? ports_[i].name : tensor, Type::of(dtype, source.outputs[i].dims)});
    }
    return slots;
  }

  bool compare(std::string title, std::span<const Tensor> got, std::span<const Tensor> want) {
    Verdict::Table& table = verdict_.tables.emplace_back(std::move(title), tolerance_.limit);
    for (size_t i = 0; i < got.size(); ++i) {
      const Closeness found = closeness(got[i], want[i], types_of_output(i));
      table.outputs.push_back({ports_[i].name, found, tolerance_.allows(found)});
    }
    return table.passed();
  }

  void repair() {
    verdict_.repair_file = request_.repair;
    verdict_.repair = find_repair(trials_, suspects_, cases_, tolerance_);
    if (verdict_.repair) write_keep_dtype(request_.repair, trials_.arguments(), *verdict_.repair);
  }

  const Trials& trials_;
  const Options options_;
  const Source source_;
  const om::ModelFile& file_;
  Tracer tracer_;
  const double file_limit_;
  const std::vector<om::PortRecord> ports_;
  const VerifyRequest& request_;
  const Detail detail_;
  Verdict& verdict_;
  std::optional<om::ModelFile> right_weights_;
  Tolerance tolerance_;
  std::vector<Case> cases_;
  Strings suspects_;
};

// A recorded path was relative to a folder that the file does not name. These two are the likely ones.
void find_recorded_files(Arguments& recorded, std::initializer_list<fs::path> neighbours) {
  for (auto& [flag, value] : recorded.known) {
    if (flag->takes.kind != Takes::file && flag->takes.kind != Takes::config) continue;
    for (const fs::path& neighbour : neighbours) {
      std::error_code ignored;
      const fs::path beside = neighbour.parent_path() / value;
      if (!value.empty() && !fs::exists(value, ignored) && fs::exists(beside, ignored)) value = beside;
    }
  }
}

// The vendor's older files record no command, but still say what they take.
void fill_in_from_file(const om::ModelFile& file, Arguments& arguments) {
  const std::string& chip = om::attr(file.def().attr(), "soc_version").s();
  if (!arguments.has("soc_version")) arguments.set("soc_version", chip.empty() ? "Ascend310" : chip);
  if (om::made_by_omforge(file.def().attr()) || arguments.has("input_shape") ||
      arguments.has("insert_op_conf"))
    return;
  const auto item = [](const om::PortRecord& port) { return port.name + ":" + join(port.dims, ","); };
  arguments.set("input_shape", join(om::interface_of(file.def()).inputs, ";", item));
}

}  // namespace

Verdict verify_conversion(const Arguments& arguments, const om::ModelFile* file, const VerifyRequest& request,
                          const fs::path& scratch_parent) {
  if (request.inputs.empty() && !(request.expected.empty() && request.device_outputs.empty())) {
    throw Error(Code::missing_flag, "outputs to compare with were given, but no inputs",
                "give the inputs that those outputs were computed from");
  }
  Strings left_out;
  const Trials trials(for_the_host(arguments, &left_out), scratch_parent);
  Verdict verdict{.simulated = file == nullptr || !om::made_by_omforge(file->def().attr())};
  if (!verdict.simulated) {
    Verifier(trials, *file, *file, request, verdict).run();
    return verdict;
  }
  const om::ModelFile stand_in = trials.compile(trials.arguments());
  Verifier(trials, stand_in, file != nullptr ? *file : stand_in, request, verdict).run();
  if (!request.device_outputs.empty() && verdict.passed()) return verdict;
  verdict.notes.push_back(
      "This is a simulation: the vendor's kernels run only on a device, so omforge's own compilation "
      "with the same flags ran in their place.");
  if (!left_out.empty()) verdict.notes.push_back("It leaves out " + join(left_out, " ") + ".");
  return verdict;
}

Verdict verify_file(const fs::path& path, const Arguments& given, VerifyRequest request) {
  if (!given.unknown.empty()) throw Error(unknown_word(given.unknown.front()));
  const om::ModelFile file = om::ModelFile::open(path);
  Arguments arguments = recorded_flags(om::attr(file.def().attr(), "atc_cmdline").s());
  find_recorded_files(arguments, {fs::path(given["model"]), path});
  if (given.has("precision_mode") || given.has("precision_mode_v2")) {
    arguments.erase("precision_mode");
    arguments.erase("precision_mode_v2");
  }
  for (const auto& [flag, value] : given.known) arguments.set(flag->name, value);
  fill_in_from_file(file, arguments);
  request.compare_weights = true;
  return verify_conversion(arguments, &file, request, fs::temp_directory_path());
}

}  // namespace omforge
