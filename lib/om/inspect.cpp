#include "om/inspect.h"

#include <nlohmann/json.hpp>

#include "om/facts.h"
#include "support/text.h"

namespace omforge::om {
namespace {

std::string_view name_of(GearKind kind) {
  constexpr std::string_view names[] = {"none", "batch", "image_size", "dims"};
  return names[static_cast<int>(kind)];
}

// Lines of a label and a value. A label is shown once for a run of lines.
class Page {
 public:
  template <class... Args>
  void line(std::string_view label, fmt::format_string<Args...> value, Args&&... args) {
    const std::string shown = printable(fmt::vformat(value, fmt::make_format_args(args...)));
    if (shown.empty()) return;
    text_ += fmt::format("{:<13}{}\n", label == last_label_ ? "" : label, shown);
    last_label_ = label;
  }

  void bytes(std::string_view label, int64_t size) { line(label, "{} ({})", size, human_bytes(size)); }

  void ports(std::string_view label, const std::vector<PortRecord>& ports) {
    for (const PortRecord& port : ports) line(label, "{}: {}", port.name, describe(port));
  }

  void counts(std::string_view label, const Counts& counts) {
    for (const auto& [name, count] : counts) line(label, "{:>5} {}", count, name);
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::string_view last_label_;
};

using Json = nlohmann::ordered_json;

Json to_json(const Header& header) {
  return {{"version", header.version},       {"name", header.name},
          {"model_type", header.model_type}, {"model_count", header.model_count},
          {"table_bits", header.table_bits}, {"platform_version", header.platform_version},
          {"dynamic", header.dynamic}};
}

Json to_json(const std::vector<PartitionTable>& models) {
  Json partitions = Json::array();
  for (size_t model = 0; model < models.size(); ++model) {
    for (const PartitionEntry& entry : models[model]) {
      partitions.push_back({{"model", model},
                            {"type", static_cast<uint32_t>(entry.type)},
                            {"name", name_of(entry.type)},
                            {"offset", entry.offset},
                            {"size", entry.size}});
    }
  }
  return partitions;
}

Json to_json(const std::vector<FlowRecord>& records) {
  const auto or_null = [](const auto& setting) { return setting ? Json(*setting) : Json(); };
  Json list = Json::array();
  for (const auto& [owner, place, flow] : records) {
    list.push_back({{"owner", owner},
                    {"place", place.kind_name()},
                    {"index", place.index},
                    {"marked", or_null(flow.marked)},
                    {"depth", or_null(flow.depth)},
                    {"enqueue_policy", or_null(flow.policy)}});
  }
  return list;
}

// The keys are distinct already, and an ordered object would search them all at each insertion.
Json to_json(const Counts& counts) { return Json::object_t(counts.begin(), counts.end()); }

}  // namespace

Json to_json(const std::vector<PortRecord>& ports) {
  Json list = Json::array();
  for (const PortRecord& port : ports) {
    list.push_back({{"name", port.name},
                    {"dtype", dtype_name(port.dtype)},
                    {"format", format_name(port.format)},
                    {"dims", port.dims},
                    {"size", port.size}});
    for (size_t low = 0; low + 1 < port.ranges.size(); low += 2)
      list.back()["ranges"].push_back({port.ranges[low], port.ranges[low + 1]});
  }
  return list;
}

std::string inspect_text(const ModelFile& file) {
  const Facts facts = facts_about(file);
  const Gears& gears = facts.interface.gears;
  Page page;
  page.line("model", "{}", facts.name);
  page.line("chip", "{}", facts.chip);
  page.line("compiler", "{}", facts.compiler_version);
  page.line("command", "{}", facts.command);
  if (!facts.refit_command.empty()) page.line("refitted by", "{}", facts.refit_command);
  page.bytes("file_size", facts.file_size);
  page.line("header", "version {:#x}, {}-bit tables, {} shapes", facts.header.version,
            facts.header.table_bits, facts.header.dynamic ? "dynamic" : "static");
  for (size_t model = 0; model < facts.models.size(); ++model) {
    if (facts.models.size() > 1) page.line("partitions", "of model {}:", model);
    for (const PartitionEntry& entry : facts.models[model]) {
      page.line("partitions", "{:>2} {:<14} {:>10} bytes at {}", static_cast<uint32_t>(entry.type),
                name_of(entry.type), entry.size, entry.offset);
    }
  }
  page.ports("inputs", facts.interface.inputs);
  page.ports("outputs", facts.interface.outputs);
  if (gears.kind != GearKind::none) {
    const auto show = [](const std::vector<int64_t>& gear) { return join(gear, ","); };
    page.line("gears", "{}: {}", name_of(gears.kind), join(gears.values, "; ", show));
  }
  page.bytes("memory_size", facts.memory_size);
  page.line("memory_size", "of which {} stand for the caller's buffers", facts.zero_copy_size);
  if (facts.memory_bound > 0) page.bytes("memory bound", facts.memory_bound);
  page.bytes("weight_size", facts.weight_size);
  page.line("launches", "{}, of which {} are groups; {} Cast and TransData", facts.figures.launches,
            facts.figures.groups, facts.figures.conversions);
  page.counts("operators", facts.operators);
  page.counts("tasks", facts.tasks);
  for (const FlowRecord& record : facts.flows) page.line("flow", "{}: {}", record.where(), record.settings());
  page.line("device code", "{}{}", facts.device_code.description,
            facts.refit_command.empty() ? "" : ", refitted with new weights");
  return page.text();
}

std::string inspect_json(const ModelFile& file) {
  const Facts facts = facts_about(file);
  const Json json = {{"name", facts.name},
                     {"chip", facts.chip},
                     {"compiler_version", facts.compiler_version},
                     {"command", facts.command},
                     {"refit_command", facts.refit_command},
                     {"file_size", facts.file_size},
                     {"header", to_json(facts.header)},
                     {"partitions", to_json(facts.models)},
                     {"inputs", to_json(facts.interface.inputs)},
                     {"outputs", to_json(facts.interface.outputs)},
                     {"gear_kind", name_of(facts.interface.gears.kind)},
                     {"gears", facts.interface.gears.values},
                     {"memory_size", facts.memory_size},
                     {"zero_copy_memory_size", facts.zero_copy_size},
                     {"memory_bound", facts.memory_bound > 0 ? Json(facts.memory_bound) : Json()},
                     {"weight_size", facts.weight_size},
                     {"launches", facts.figures.launches},
                     {"groups", facts.figures.groups},
                     {"conversions", facts.figures.conversions},
                     {"operators", to_json(facts.operators)},
                     {"tasks", to_json(facts.tasks)},
                     {"flow_attrs", to_json(facts.flows)},
                     {"device_code", facts.device_code.kind},
                     {"ai_core_kernels", facts.ai_core_kernels},
                     {"aicpu_libraries", facts.aicpu_libraries}};
  // Names in a file need not be UTF-8.
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace omforge::om
