#include "device/refit/refit.h"

#include "device/refit/output.h"
#include "device/refit/precision.h"
#include "device/refit/structure.h"
#include "ops/op.h"
#include "support/log.h"

namespace omforge {

namespace {

void refuse_subgraphs(const Graph& source) {
  for (const Node& node : source) {
    if (node.subgraphs.empty()) continue;
    throw Error(Code::cannot_refit, fmt::format("the weights inside {} cannot be traced", describe(node)),
                "compile the model afresh");
  }
}

}  // namespace

Refitted refit(const om::ModelFile& old_file, const Graph& old_source, const Graph& new_source,
               const std::filesystem::path& output, std::string_view command) {
  using namespace refitting;
  refuse_subgraphs(old_source);
  refuse_subgraphs(new_source);
  const std::vector<CompiledOp> ops = compiled_ops(old_file);
  const Retraining networks = log::stage("compare", [&] { return Retraining(old_source, new_source); });
  check_interface(ops, old_source);
  const Survey survey = log::stage("locate", [&] { return Survey(ops, networks); });
  log::stage("structure", [&] { check_structure(survey, networks); });

  const std::vector<Change> changed = changes(survey, networks);
  if (!changed.empty()) check_value_ranges(old_source, new_source, survey, networks);
  std::vector<Replacement> replacements;
  for (const Change& change : changed) {
    const auto check = [&](float peak) { check_weight_range(change, peak, networks); };
    replacements.push_back({change.site->place->bytes, change.weight, check});
  }
  log::stage("write",
             [&] { write_refitted(old_file.container(), std::move(replacements), output, command); });
  return {.changed_constants = std::ssize(changed)};
}

}  // namespace omforge
