#include "driver/verify/diagnosis.h"

#include "driver/diff.h"
#include "om/constants.h"
#include "support/text.h"

namespace omforge {
namespace {

constexpr size_t most_names_shown = 6;

// A run of some file, beside the source's.
class Comparison {
 public:
  Comparison(const Mismatch& mismatch, const FileRun& run, const Tolerance& tolerance)
      : source_(mismatch.source), run_(run), layers_(source_.trace, *run.traced, run.trace, tolerance.limit) {
    if (run.failure) {  // any value that was computed may be what stopped it
      for (const Layer& layer : layers_.all()) wrong_.push_back(layer.value);
    }
    for (size_t i = 0; i < std::min(run.outputs.size(), source_.outputs.size()); ++i) {
      if (!tolerance.allows(closeness(run.outputs[i], source_.outputs[i])))
        wrong_.push_back(run.traced->loaded.graph.outputs()[i]);
    }
  }

  const Layer* departure() const { return layers_.first_departure(wrong_); }

  Diagnosis at(const Layer* layer, Diagnosis::Cause cause, std::string why) const {
    if (layer == nullptr) return {.cause = cause, .why = std::move(why)};
    const Node& node = *layer->value->producer;
    return {cause,
            layers_.source_name(node),
            std::string(node.op->name),
            layers_.absorbed_by(*layer),
            node.name,
            std::move(why)};
  }

  Diagnosis at(const Node& node, Diagnosis::Cause cause, std::string why) const {
    if (const Layer* layer = layers_.find(node.output())) return at(layer, cause, std::move(why));
    return {cause, layers_.source_name(node), std::string(node.op->name), {}, node.name, std::move(why)};
  }

  // What float16 does to a layer, as far as the ranges of its values tell.
  std::optional<std::string> range_fault(const Layer& layer) const {
    const Node& node = *layer.source->producer;
    const double peak = source_.trace.find(layer.source)->peak();
    if (peak > half_max)
      return fmt::format("its result reaches {:.3g}, and float16 overflows at 65504", peak);
    for (const Value* input : node.inputs()) {
      const Sketch* read = source_.trace.find(input);
      if (read == nullptr || read->peak() <= half_max) continue;
      return fmt::format("it reads values of up to {:.3g} from \"{}\", and float16 overflows at 65504",
                         read->peak(), input->producer->name);
    }
    if (run_.trace.find(layer.value)->not_finite() > source_.trace.find(layer.source)->not_finite())
      return "a value inside it overflows or vanishes in float16, which gives infinities or NaNs";
    if (peak > 0 && peak < half_min_normal)
      return fmt::format("its result is at most {:.3g}, and float16 underflows below 6.1e-05", peak);
    return std::nullopt;
  }

 private:
  const SourceRun& source_;
  const FileRun& run_;
  Layers layers_;
  std::vector<const Value*> wrong_;
};

// The first node that ran with other weights than a fresh conversion has.
std::optional<Diagnosis> blame_weights(const Mismatch& mismatch, const Comparison& comparison,
                                       const om::ModelFile& fresh) {
  const std::vector<om::ChangedConstant> changes = om::changed_constants(mismatch.file, fresh);
  std::map<std::string_view, const om::ChangedConstant*> by_name;
  for (const om::ChangedConstant& change : changes) by_name.emplace(change.name, &change);
  for (const Value* value : mismatch.ours.trace.values()) {
    for (const Value* input : value->producer->inputs()) {
      const auto change = input != nullptr ? by_name.find(input->producer->name) : by_name.end();
      if (change == by_name.end() || input->constant() == nullptr) continue;
      const size_t more = by_name.size() - 1;
      return comparison.at(*value->producer, Diagnosis::weights,
                           "its weights in the file are not those of the model: " + change->second->str() +
                               (more > 0 ? fmt::format("; {} more differ", more) : ""));
    }
  }
  return std::nullopt;
}

Diagnosis blame_precision(const Comparison& comparison) {
  const Layer* layer = comparison.departure();
  const auto fault = layer != nullptr ? comparison.range_fault(*layer) : std::nullopt;
  return comparison.at(layer, Diagnosis::precision,
                       fault.value_or("rounding to float16, here and before, loses too many digits"));
}

// Without rounding in the way, the first wrong layer stands out.
Diagnosis blame_rewrite(const Mismatch& mismatch, const Trials& trials, Arguments exact,
                        const om::ModelFile& file, const Tolerance& tolerance) {
  const FileRun run = Tracer(file).run(mismatch.failed.inputs, Detail::layers);
  const Comparison comparison(mismatch, run, tolerance);
  std::string why = "it is wrong in float32 too, so one of omforge's own rewrites or kernels is at fault";
  if (const std::string rules(exact["rules"]); !rules.empty()) {
    exact.erase("rules");
    const auto plain = trials.try_to_compile(exact);
    if (!plain)  // the model may need them for its custom operators
      why = fmt::format("it is wrong in float32 too, so a rule in \"{}\" is likely to be at fault", rules);
    else if (passes(*plain, {&mismatch.failed, 1}, tolerance))
      why = fmt::format("a rule in \"{}\" changes its result: without --rules it is right", rules);
  }
  return comparison.at(comparison.departure(), Diagnosis::rewrite, why);
}

Arguments in_float32(Arguments arguments) {
  for (const auto* flag :
       {"precision_mode", "modify_mixlist", "keep_dtype", "input_fp16_nodes", "output_type"})
    arguments.erase(flag);
  arguments.set("precision_mode_v2", "origin");
  return arguments;
}

}  // namespace

std::string Diagnosis::place() const {
  if (node.empty()) return "the outputs";
  const auto shown = std::span(absorbed).first(std::min(absorbed.size(), most_names_shown));
  const auto quoted = [](const std::string& name) { return fmt::format("\"{}\"", name); };
  return fmt::format("node \"{}\" ({}{}{}{})", node, op, shown.empty() ? "" : ", fused with ",
                     join(shown, ", ", quoted), shown.size() < absorbed.size() ? " and more" : "");
}

// Another release may fold other things into the weights, but then its graph differs too.
std::optional<om::ModelFile> with_right_weights(const om::ModelFile& file, const Trials& trials) {
  auto fresh = trials.try_to_compile(trials.arguments());
  if (!fresh || om::changed_constants(file, *fresh).empty() || !same_graph(file, *fresh)) return std::nullopt;
  return fresh;
}

std::optional<Diagnosis> find_wrong_weights(const Mismatch& mismatch, const om::ModelFile& fresh) {
  return blame_weights(mismatch, {mismatch, mismatch.ours, mismatch.tolerance}, fresh);
}

Diagnosis diagnose(const Mismatch& mismatch, const Trials& trials) {
  const std::span<const Case> failed(&mismatch.failed, 1);
  const Comparison comparison(mismatch, mismatch.ours, mismatch.tolerance);
  const auto fresh = trials.try_to_compile(trials.arguments());
  const bool fresh_passes = fresh && passes(*fresh, failed, mismatch.tolerance);
  if (fresh_passes || (fresh && same_graph(mismatch.file, *fresh))) {
    if (auto found = blame_weights(mismatch, comparison, *fresh)) return *found;
  }
  if (fresh_passes) {
    return comparison.at(comparison.departure(), Diagnosis::unknown,
                         "the model converts correctly now, so the file was made from another model or with "
                         "other rules, or is damaged");
  }

  const Arguments exact = in_float32(trials.arguments());
  const auto wide = trials.try_to_compile(exact);
  if (!wide) {
    const Layer* layer = comparison.departure();
    const auto fault = layer != nullptr ? comparison.range_fault(*layer) : std::nullopt;
    return comparison.at(
        layer, Diagnosis::unknown,
        fault.value_or("the cause is unknown, since the file's conversion cannot be repeated"));
  }
  Tolerance tight = mismatch.tolerance;
  tight.limit = std::min(tight.limit, std::max(tight.limit / 10, limit_for(mismatch.source.model.graph)));
  if (passes(*wide, failed, tight)) return blame_precision(comparison);
  return blame_rewrite(mismatch, trials, exact, *wide, tight);
}

}  // namespace omforge
