#include "device/refit/locate.h"

#include <unordered_set>

#include "device/refit/likeness.h"
#include "device/refit/refusal.h"
#include "ops/cube.h"

namespace omforge::refitting {
namespace {

using Nodes = std::vector<const Node*>;

std::optional<Match> try_form(const Form& form, const Place& place) {
  const std::optional<Weight> stored = form.stored(*form.node, place);
  if (!stored) return std::nullopt;
  const auto peak =
      compare(*stored, place.bytes, form.computed ? Likeness::within_rounding : Likeness::exact);
  return peak ? std::optional<Match>({form, *peak}) : std::nullopt;
}

// Whether the op is this one node, with its slots and attributes as they were.
bool is_alone(const Node& node, const CompiledOp& op) {
  return op.def->name() == node.name && node.is(op.def->type());
}

}  // namespace

// The weights alone do not tell a network from the same one at another size.
void check_interface(const std::vector<CompiledOp>& ops, const Graph& source) {
  const auto check_dims = [](const Value& value, const pb::TensorDescriptor& tensor) {
    const Ints dims = origin_dims(tensor);
    // The compiler adds and drops axes of length 1 freely.
    if (without_ones(dims) == without_ones(value.type.sizes())) return;
    refuse_source(describe(*value.producer), fmt::format("its shape is {}, and {} in the file",
                                                         to_string(value.type.dims), to_string(dims)));
  };
  for (const Value* input : source.inputs()) {
    const auto data = std::ranges::find_if(ops, [&](const CompiledOp& op) {
      // A source of random numbers reads only constants, and --input_shape makes an input of it.
      const bool is_source = op.def->type() == "Data" || std::ssize(op.places) == op.def->input_size();
      return is_source && op.def->name() == input->producer->name && op.def->output_desc_size() == 1;
    });
    if (data == ops.end()) refuse_source(describe(*input->producer), "the file has no such input");
    // With AIPP the file takes a picture, of any size.
    if (!om::has_attr(data->def->attr(), "aipp")) check_dims(*input, data->def->output_desc(0));
  }
  for (const CompiledOp& op : ops) {
    if (op.def->type() != "NetOutput") continue;
    const Values& outputs = source.outputs();
    if (op.def->input_desc_size() != std::ssize(outputs))
      refuse_source(op.describe(), fmt::format("the model has {} output(s)", outputs.size()));
    for (int i = 0; i < std::ssize(outputs); ++i) check_dims(*outputs[i], op.def->input_desc(i));
  }
}

// A scale or bias that has a place of its own was not folded, even where its old value was 1 or 0 and so
// leaves no trace in the filter. So filters, and what may be their biases, wait until the rest is known.
Survey::Survey(const std::vector<CompiledOp>& ops, const Retraining& networks)
    : ops_(ops), networks_(networks) {
  find_members();
  for (const CompiledOp& op : ops) {
    for (const Place& place : op.places) sites_.push_back({&op, &place});
  }

  std::vector<std::pair<Site*, Site*>> cubes;
  for (auto site = sites_.begin(); site != sites_.end(); ++site) {
    const std::vector<Place>& places = site->op->places;
    if (!site->op->is_cube() || site->place != &places.front()) {
      locate_own(*site);
      continue;
    }
    Site& filter = *site;
    const bool bias_follows = places.size() > 1 && places[1].slot <= 2;
    cubes.emplace_back(&filter, bias_follows ? &*++site : nullptr);
  }
  for (const auto& [filter, bias] : cubes) locate_fold(*filter, bias);
  for (const auto& [filter, bias] : cubes) {
    for (Site* site : {filter, bias}) {
      if (site != nullptr && site->matches.empty()) locate_own(*site);
    }
  }
  for (const Site& site : sites_) {
    if (site.matches.empty() && site.place->holds_floats()) unexplained_.push_back(&site);
  }
  check_explained();
}

void Survey::find_members() {
  std::unordered_map<std::string_view, Nodes> by_name;
  for (const Node* node : networks_.nodes()) by_name[node->name].push_back(node);
  std::unordered_set<const Node*> named;
  for (const CompiledOp& op : ops_) {
    Nodes& members = members_[&op];
    for (const std::string_view name : op.names()) {
      for (const Node* node : by_name[name]) {
        if (std::ranges::find(members, node) == members.end()) members.push_back(node);
        named.insert(node);
      }
    }
  }
  std::ranges::copy_if(networks_.nodes(), std::back_inserter(unnamed_), [&](const Node* node) {
    return !named.contains(node) && !operands_of(*node).empty();
  });
}

// A node that the file names elsewhere is never a candidate, however well its values fit.
template <class Search>
void Survey::search(Site& site, const Search& among) {
  if (!site.place->holds_floats()) return;
  among(members(*site.op));
  site.named = !site.matches.empty();
  if (!site.named) among(unnamed_);
}

void Survey::locate_own(Site& site) {
  const CompiledOp& op = *site.op;
  search(site, [&](const Nodes& nodes) {
    std::vector<Match> matches;
    for (const Node* node : nodes) {
      for (const Form& form : own_forms(*node, op, *site.place)) {
        if (folded_.contains(form.sources.front())) continue;
        if (std::optional<Match> match = try_form(form, *site.place)) matches.push_back(std::move(*match));
      }
    }
    const auto in_own_slot = [&](const Match& match) {
      return is_alone(*match.form.node, op) &&
             std::cmp_equal(match.form.sources.front().slot, site.place->slot);
    };
    if (std::ranges::any_of(matches, in_own_slot)) std::erase_if(matches, std::not_fn(in_own_slot));
    take(site, std::move(matches));
  });
}

void Survey::locate_fold(Site& filter, Site* bias) {
  const auto apart = [&](const Operand& operand) { return found(operand) && !folded_.contains(operand); };
  search(filter, [&](const Nodes& nodes) {
    std::vector<Match> filters;
    std::vector<Match> biases;  // by node; they do not depend on the order of the filter's axes
    for (const Node* node : nodes) {
      std::optional<int> most_steps;
      for (const Fold& fold : folds(*node, *filter.op, *filter.place, apart)) {
        if (fold.steps < most_steps || (fold.bias && bias == nullptr)) continue;
        std::optional<Match> bias_match = fold.bias ? try_form(*fold.bias, *bias->place) : std::nullopt;
        if (fold.bias && !bias_match) continue;
        std::optional<Match> filter_match = try_form(fold.filter, *filter.place);
        if (!filter_match) continue;
        filters.push_back(std::move(*filter_match));
        if (bias_match && !most_steps) biases.push_back(std::move(*bias_match));
        most_steps = fold.steps;
      }
    }
    take(filter, std::move(filters));
    if (filter.matches.empty()) return;
    const auto own_bias = std::ranges::find(biases, filter.matches.front().form.node,
                                            [](const Match& match) { return match.form.node; });
    if (own_bias != biases.end()) take(*bias, std::move(biases));
  });
  for (Site* site : {&filter, bias}) {
    if (site == nullptr || site->matches.empty()) continue;
    site->named = filter.named;
    folded_.insert(site->matches.front().form.sources.begin(), site->matches.front().form.sources.end());
  }
}

// A place accounts for one form alone, so of several equal weights each needs a place to count as found.
// Other ops may hold further copies of a form, but one op has no use for two.
void Survey::take(Site& site, std::vector<Match> matches) {
  const auto chief = [](const Match& match) { return match.form.sources.front(); };
  const auto wear = [&](const Match& match) {
    return std::pair(taken_.contains({site.op, chief(match)}), found(chief(match)));
  };
  const auto best = std::ranges::min_element(matches, {}, wear);
  if (best == matches.end() || !taken_.emplace(site.op, chief(*best)).second) return;
  std::iter_swap(matches.begin(), best);
  found_.insert(matches.front().form.sources.begin(), matches.front().form.sources.end());
  site.matches = std::move(matches);
}

// The compiler adds constants of its own, such as a pooling's filter or the bounds of a Relu6.
const Site* Survey::suspect_for(const Operand& operand) const {
  const int64_t size = operand.weight().size();
  const auto suspect = std::ranges::find_if(unexplained_, [&](const Site* site) {
    const Nodes& nodes = members(*site->op);
    if (std::ranges::count(nodes, operand.node) > 0) return (site->place->size() == 1) == (size == 1);
    return site->place->size() == size && (nodes.empty() || (size > 1 && !found(operand)));
  });
  return suspect == unexplained_.end() ? nullptr : *suspect;
}

void Survey::check_explained() const {
  for (const Node* node : networks_.nodes()) {
    for (const Operand& operand : operands_of(*node)) {
      if (found(operand) || !is_float(operand.weight().dtype())) continue;
      if (is_cube(*node) && operand.slot == 1)
        refuse_source(describe(*node), "the file does not hold this node's weights, alone or folded");
      if (suspect_for(operand) != nullptr)
        refuse_source(describe(*node), "the file holds other values for this node");
    }
  }
  const auto is_pooling = [](const Node* node) {
    return kind_of(*node) == Kind::window || kind_of(*node) == Kind::reduce;
  };
  for (const Site* site : unexplained_) {
    const CompiledOp& op = *site->op;
    const bool is_trained =
        op.has_precomputed_batch_norm() || (op.is_cube() && std::ranges::none_of(members(op), is_pooling));
    if (is_trained && site->place->size() > 1)
      refuse_source(op.describe(), "it has weights that the model lacks");
  }
}

}  // namespace omforge::refitting
