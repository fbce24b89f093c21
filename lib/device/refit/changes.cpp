#include "device/refit/changes.h"

#include <cmath>

#include "device/refit/likeness.h"
#include "device/refit/refusal.h"
#include "ops/cube.h"

namespace omforge::refitting {
namespace {

using Sites = std::vector<const Site*>;

[[noreturn]] void refuse_doubt(std::string node, std::string_view reason) {
  refuse(std::move(node), fmt::format("a changed weight cannot be placed without doubt: {}", reason));
}

void check_has_place(const Operand& operand, const Survey& survey, const Retraining& networks) {
  if (!survey.found(operand)) {
    refuse(networks.name(*operand.node),
           "a value has changed that is not among the file's constants, so it is compiled into a kernel");
  }
  if (const Site* suspect = survey.suspect_for(operand)) {
    refuse_doubt(networks.name(*operand.node),
                 fmt::format("{} reads a constant that may also be made from it", suspect->op->describe()));
  }
}

// Filters and vectors reach a kernel by pointer. A single number may be an input in name only: the output
// stage of a convolution lists its PRelu slope among its inputs, but has it in its instructions.
void check_is_read(const Site& site, const Retraining& networks) {
  const Node& node = *site.matches.front().form.node;
  if (is_cube(node) || site.place->size() > 1) return;
  if (site.op->has_output_stage()) {
    refuse(networks.name(node), fmt::format("its constant has changed, and is compiled into the kernel of {}",
                                            site.op->describe()));
  }
  constexpr std::string_view by_pointer[] = {"Add", "Sub", "Mul", "RealDiv", "PRelu", "BatchNorm"};
  if (!site.named || std::ranges::count(by_pointer, node.op->name) == 0)
    refuse(networks.name(node),
           "its constant has changed, and a single number like it may be compiled into a kernel");
}

// The compiler makes constants of zeros and of ones for its own ends, so those values alone prove nothing.
void check_is_no_coincidence(const Site& site, const Retraining& networks) {
  const Form& form = site.matches.front().form;
  if (site.named || site.op->is_cube()) return;
  const Floats values = form.derive(*form.node).floats();
  if (std::ranges::count(values, 0.0F) < std::ssize(values) &&
      std::ranges::count(values, 1.0F) < std::ssize(values))
    return;
  refuse_doubt(networks.name(*form.node),
               "its old values were all 0 or all 1, and the file does not name the node");
}

// The sites in groups that share bytes.
std::vector<Sites> by_constant(const Survey& survey) {
  Sites sites;
  for (const Site& site : survey.sites()) {
    if (!site.place->bytes.empty()) sites.push_back(&site);
  }
  std::ranges::stable_sort(sites, {}, [](const Site* site) { return site->place->bytes.begin(); });
  std::vector<Sites> groups;
  const char* end = nullptr;
  for (const Site* site : sites) {
    const std::string_view bytes = site->place->bytes;
    if (groups.empty() || bytes.begin() >= end) groups.emplace_back();
    groups.back().push_back(site);
    end = groups.back().size() == 1 ? bytes.end() : std::max(end, bytes.end());
  }
  return groups;
}

// The form's result from the new weights, unless the place holds that already.
std::optional<Weight> renewed(const Form& form, const Place& place, const Retraining& networks) {
  if (std::ranges::none_of(form.sources, [&](const Operand& source) { return networks.changed(source); }))
    return std::nullopt;
  const Node& node = networks.counterpart(*form.node);
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (form.computed && !is_cube(node) && !std::ranges::all_of(form.derive(node).floats(), is_finite))
    refuse(describe(node), "in the form in which the file holds this node, the new weights divide by zero");
  std::optional<Weight> weight = form.stored(node, place);
  ensure(weight.has_value(), "a new weight does not fit the place of the old one");
  return compare(*weight, place.bytes, Likeness::exact) ? std::nullopt : weight;
}

std::optional<Change> first_change(const Sites& sharers, const Retraining& networks) {
  for (const Site* site : sharers) {
    for (const Match& match : site->matches) {
      if (auto weight = renewed(match.form, *site->place, networks)) return Change{site, &match, *weight};
    }
  }
  return std::nullopt;
}

// Every way to explain a site that reads the same bytes must lead to the same change.
void check_agreement(const Change& change, const Site& site, const Retraining& networks) {
  const Node& changed = *change.match->form.node;
  if (site.matches.empty() || site.place->bytes.begin() != change.site->place->bytes.begin())
    refuse_doubt(networks.name(changed), fmt::format("{} reads the same bytes", site.op->describe()));
  for (const Match& match : site.matches) {
    if (&match == change.match) continue;
    const std::optional<Weight> weight = renewed(match.form, *site.place, networks);
    if (weight && same_bytes(*weight, change.weight)) continue;
    if (match.form.node == &changed)
      refuse_doubt(networks.name(changed),
                   "its old values fit the file in two ways, and the new ones do not");
    refuse_doubt(
        networks.name(changed),
        fmt::format("it was equal to that of {} and no longer is, but {}", networks.name(*match.form.node),
                    &site == change.site ? "the file does not tell which is where"
                                         : "the two share one place in the file"));
  }
}

}  // namespace

std::vector<Change> changes(const Survey& survey, const Retraining& networks) {
  for (const Node* node : networks.nodes()) {
    for (const Operand& operand : operands_of(*node)) {
      if (networks.changed(operand)) check_has_place(operand, survey, networks);
    }
  }
  std::vector<Change> result;
  for (const Sites& sharers : by_constant(survey)) {
    std::optional<Change> change = first_change(sharers, networks);
    if (!change) continue;
    for (const Site* site : sharers) {
      check_agreement(*change, *site, networks);
      check_is_read(*site, networks);
      check_is_no_coincidence(*site, networks);
    }
    result.push_back(std::move(*change));
  }
  return result;
}

}  // namespace omforge::refitting
