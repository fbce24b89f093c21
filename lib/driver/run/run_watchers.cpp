#include "driver/run/run_watchers.h"

#include <fnmatch.h>

#include <nlohmann/json.hpp>

#include "ops/group.h"
#include "ops/reformat.h"
#include "support/error.h"
#include "support/output_file.h"
#include "support/text.h"
#include "tensor/npy.h"

namespace omforge {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t no_entry = SIZE_MAX;
constexpr size_t most_rows = 12;

void write_json(const std::filesystem::path& path, const Json& json) {
  write_file(path, json.dump(1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n');
}

// The number keeps files apart and in order. The rest is only a hint, so it has no sign that means anything.
std::string file_name(size_t number, std::string hint, size_t output) {
  constexpr size_t longest = 100;
  hint.erase(0, hint.size() - std::min(hint.size(), longest));
  std::ranges::replace_if(hint, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return fmt::format("{:04}_{}_{}.npy", number, hint, output);
}

std::string rows(std::vector<std::pair<double, std::string>> times, double total) {
  std::ranges::stable_sort(times, std::greater{}, &std::pair<double, std::string>::first);
  times.resize(std::min(times.size(), most_rows));
  return join(times, "", [&](const auto& time) {
    return fmt::format("{:>10.3f} ms {:>5.1f}%  {}\n", time.first * 1e3, 100 * time.first / total,
                       printable(time.second));
  });
}

}  // namespace

LayerDump::LayerDump(const om::LoadedModel& model, const Strings& patterns, std::filesystem::path folder)
    : source_name_(model), folder_(std::move(folder)) {
  for (const std::string& pattern : patterns) {
    Strings names;
    bool matched = false;
    const auto choose = [&](const Node& node) {
      if (node.weight || node.is("PartitionedCall") || is_conversion(node) ||
          !source_name_.ends_source_node(node))
        return;
      const std::string& name = names.emplace_back(source_name_(node));
      if (name != pattern && fnmatch(pattern.c_str(), name.c_str(), 0) != 0) return;
      matched = true;
      for (const Value& output : node.outputs) chosen_.emplace(&output, no_entry);
    };
    for_each_node(model.graph, choose);
    for (const om::LoadedModel& part : model.parts)
      for_each_node(part.graph, [&](const Node& node) { node.is("Data") ? void() : choose(node); });
    if (matched) continue;
    const std::string_view near = nearest(pattern, {names.begin(), names.end()});
    throw Error(Code::unknown_name, fmt::format("no layer of the file is named \"{}\"", pattern),
                fmt::format("{}--dump-all lists them all; a node that was folded into another has no result",
                            near.empty() ? "" : fmt::format("did you mean \"{}\"? ", near)));
  }
}

// In a loop, each round replaces the file of the one before.
void LayerDump::operator()(const Step& step) {
  for (const Value& output : step.node.outputs) {
    const auto chosen = chosen_.find(&output);
    if (chosen == chosen_.end()) continue;
    if (chosen->second == no_entry) {
      chosen->second = entries_.size();
      entries_.push_back({&output, {}, file_name(entries_.size(), source_name_(step.node), output.index)});
    }
    Entry& entry = entries_[chosen->second];
    entry.type = step.results[output.index].type;
    write_npy(folder_ / entry.file, step.results[output.index].plain());
  }
}

std::string LayerDump::finish() const {
  Json index = Json::array();
  for (const auto& [value, type, file] : entries_) {
    index.push_back({{"name", source_name_(*value->producer)},
                     {"output", value->index},
                     {"op", value->producer->op->name},
                     {"dtype", name_of(type.dtype)},
                     {"dims", type.sizes()},
                     {"stored_as", name_of(type.layout.format)},
                     {"file", file}});
  }
  write_json(folder_ / "index.json", index);
  return fmt::format("Wrote {} layer(s) to {}; index.json there has their names\n", entries_.size(),
                     printable(folder_.string()));
}

void Profile::operator()(const Step& step) {
  if (step.node.is("Data")) return;
  const auto [place, added] = places_.emplace(&step.node, entries_.size());
  if (added) entries_.push_back({&step.node});
  entries_[place->second].seconds += step.seconds;
}

void Profile::end_run() {
  for (Entry& entry : entries_) entry.best = std::min(entry.best, std::exchange(entry.seconds, 0));
}

std::string Profile::finish(const std::filesystem::path& path) const {
  Json list = Json::array();
  std::vector<std::pair<double, std::string>> by_node;
  std::map<std::string, std::pair<double, int64_t>> ops;
  double total = 0;
  for (const Entry& entry : entries_) {
    const std::string op =
        join(members_of(*entry.node), "+", [](const Node* member) { return member->op->name; });
    list.push_back({{"name", source_name_(*entry.node)}, {"op", op}, {"ms", entry.best * 1e3}});
    by_node.emplace_back(entry.best, fmt::format("{} ({})", source_name_(*entry.node), op));
    ops[op].first += entry.best;
    ++ops[op].second;
    total += entry.best;
  }
  write_json(path, list);
  std::vector<std::pair<double, std::string>> by_op;
  by_op.reserve(ops.size());
  for (const auto& [op, sum] : ops) by_op.emplace_back(sum.first, fmt::format("{} x {}", sum.second, op));
  return fmt::format("Time on this host, not on a device: {:.3f} ms. By operator:\n{}By node:\n{}Wrote {}\n",
                     total * 1e3, rows(by_op, total), rows(by_node, total), printable(path.string()));
}

}  // namespace omforge
