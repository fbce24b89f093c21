#include "driver/report.h"

#include "om/outline.h"
#include "om/queries.h"
#include "support/text.h"

namespace omforge {
namespace {

constexpr size_t most_causes_shown = 3;
constexpr size_t most_files_shown = 8;

std::string list_files(std::span<const std::filesystem::path> files) {
  std::string text;
  const size_t shown = std::min(files.size(), most_files_shown);
  if (shown < files.size()) text += fmt::format("Wrote {} files, among them these:\n", files.size());
  for (const std::filesystem::path& file : files.last(shown)) {
    std::error_code gone;
    const auto size = static_cast<int64_t>(file_size(file, gone));
    text += fmt::format("Wrote {} ({})\n", printable(file.string()), human_bytes(size));
  }
  return text;
}

}  // namespace

void Report::describe(const om::Outline& file) {
  interface = file.interface;
  if (file.dynamic) return;
  memory = {om::attr(file.attrs, "weight_size").i(), om::attr(file.attrs, "memory_size").i()};
}

std::string Report::summary() const {
  std::string text = list_files(files);
  const auto line = [&](std::string_view label, std::string_view rest) {
    text += fmt::format("  {:<12} {}\n", label, printable(rest));
  };
  for (const om::PortRecord& port : interface.inputs) line("input", port.name + "  " + om::describe(port));
  for (const om::PortRecord& port : interface.outputs) line("output", port.name + "  " + om::describe(port));
  if (const auto& gears = interface.gears.values; !gears.empty()) {
    line("gears", join(gears, "; ", [](const Ints& gear) { return join(gear, ","); }));
  }
  if (memory) {
    line("memory", fmt::format("{} of weights, {} of activations", human_bytes(memory->weights),
                               human_bytes(memory->activations)));
  }
  if (wide_nodes > 0)
    line("float32", fmt::format("{} node(s) that float16 could break; --log=info lists them", wide_nodes));
  for (size_t i = 0; i < std::min(causes.size(), most_causes_shown); ++i) {
    line("", fmt::format("from \"{}\": {}", causes[i].node, causes[i].reason));
  }
  if (!handed_over.empty()) line("handed over", handed_over);
  if (!device_code.empty()) line("device code", device_code);
  if (!next_command.empty()) text += fmt::format("To finish it, run:\n{}\n", printable(next_command));
  return text;
}

std::string Report::warnings() const {
  if (!slow_unasked) return "";
  const std::string rule(100, '*');
  return fmt::format(
      "{0}\n"
      "W11001: WARNING: this file runs on the chip's ARM core, hundreds of times slower than on its AI "
      "Core.\n"
      "        The vendor's compiler was not found, and only it can make AI Core code. For the fast file,\n"
      "        install the CANN toolkit, source its set_env.sh and run this command again.\n"
      "        --kernels=aicpu makes this same file without this warning.\n"
      "{0}\n",
      rule);
}

}  // namespace omforge
