#include "driver/verify/repair.h"

#include <unordered_set>

#include "driver/handover/vendor_command.h"
#include "ops/op.h"
#include "support/config_file.h"

namespace omforge {
namespace {

// Each is a conversion and a run.
constexpr int most_trials = 400;

Strings joined(Strings first, std::span<const std::string> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Junker's QuickXplain. `kept` is not enough, and with all of `items` it is. Gives those that it needs.
Strings needed(const Strings& kept, std::span<const std::string> items,
               const std::function<bool(const Strings&)>& enough) {
  if (items.size() == 1) return {items.front()};
  const auto early = items.first(items.size() / 2);
  const auto late = items.subspan(early.size());
  const Strings with_early = joined(kept, early);
  if (enough(with_early)) return needed(kept, early, enough);
  const Strings of_late = needed(with_early, late, enough);
  const Strings with_late = joined(kept, of_late);
  return enough(with_late) ? of_late : joined(needed(with_late, early, enough), of_late);
}

}  // namespace

Strings suspects(const SourceRun& source, std::string_view departure) {
  const auto out_of_range = [&](const Value* value) {
    const Sketch* sketch = source.trace.find(value);
    return sketch != nullptr && is_float(value->type.dtype) &&
           (sketch->peak() > half_max || (sketch->peak() > 0 && sketch->peak() < half_min_normal));
  };
  std::vector<const Value*> order;
  for (const Value* value : source.trace.values()) {
    if (out_of_range(value) || std::ranges::any_of(value->producer->inputs(), out_of_range))
      order.push_back(value);
  }
  size_t next = order.size();
  std::ranges::copy_if(source.trace.values(), std::back_inserter(order),
                       [&](const Value* value) { return value->producer->name == departure; });
  for (std::unordered_set<const Value*> seen; next < order.size(); ++next) {
    for (const Value* input : order[next]->producer->inputs()) {
      if (source.trace.find(input) != nullptr && seen.insert(input).second) order.push_back(input);
    }
  }
  order.insert(order.end(), source.trace.values().begin(), source.trace.values().end());

  Strings names;
  std::unordered_set<std::string_view> named;
  for (const Value* value : order) {
    const Node& node = *value->producer;
    if (kind_of(node) != Kind::boundary && can_be_listed(node.name) && named.insert(node.name).second)
      names.push_back(node.name);
  }
  return names;
}

std::optional<Strings> smallest_sufficient(const Strings& items, int most_questions,
                                           const std::function<bool(const Strings&)>& enough) {
  // The culprits are likely to be few and early, so the search starts with a short prefix.
  std::span<const std::string> prefix;
  while (prefix.empty() || !enough(joined({}, prefix))) {
    if (prefix.size() == items.size()) return std::nullopt;
    prefix = std::span(items).first(std::min(items.size(), std::max<size_t>(2 * prefix.size(), 1)));
  }
  // Rounding errors can cancel, so a larger set is not always a better one. Hence every answer that is
  // relied on is one that was seen.
  Strings best = joined({}, prefix);
  const auto ask = [&](const Strings& set) {
    const bool yes = most_questions-- > 0 && enough(set);
    if (yes && set.size() < best.size()) best = set;
    return yes;
  };
  if (const Strings found = needed({}, prefix, ask); found.size() < best.size()) ask(found);
  for (size_t i = best.size(); i-- > 0 && best.size() > 1;) {
    Strings fewer = best;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
    if (ask(fewer)) i = best.size();
  }
  std::ranges::sort(best, {}, [&](const std::string& item) { return std::ranges::find(items, item); });
  return best;
}

std::optional<Strings> find_repair(const Trials& trials, const Strings& suspects, std::span<const Case> cases,
                                   const Tolerance& tolerance) {
  const std::filesystem::path list = trials.folder() / "keep_dtype";
  Arguments arguments = trials.arguments();
  arguments.set("keep_dtype", list);
  return smallest_sufficient(suspects, most_trials, [&](const Strings& nodes) {
    write_keep_dtype(list, trials.arguments(), nodes);
    const bool enough = passes(trials.compile(arguments), cases, tolerance);
    log::info("{} node(s) in float32 are {}enough", nodes.size(), enough ? "" : "not ");
    return enough;
  });
}

void write_keep_dtype(const std::filesystem::path& path, const Arguments& arguments, const Strings& nodes) {
  write_config(
      path, joined(arguments.has("keep_dtype") ? config_lines(arguments["keep_dtype"]) : Strings{}, nodes));
}

}  // namespace omforge
