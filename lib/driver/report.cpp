#include "driver/report.h"

#include "om/queries.h"
#include "support/text.h"

namespace omforge {
namespace {

constexpr size_t most_causes_shown = 3;

std::string_view describe(CodeSource source) {
  switch (source) {
    case CodeSource::none: return "none; omtool runs this file on the host, and a device refuses to load it";
    case CodeSource::own: return "omforge's own kernels, on the chip's ARM core (AI CPU)";
  }
  return "";
}

}  // namespace

std::string Report::summary() const {
  std::string text = fmt::format("Wrote {} ({})\n", printable(path.string()), human_bytes(file_size));
  const auto line = [&](std::string_view label, std::string_view rest) {
    text += fmt::format("  {:<12} {}\n", label, printable(rest));
  };
  for (const om::PortRecord& port : interface.inputs) line("input", port.name + "  " + om::describe(port));
  for (const om::PortRecord& port : interface.outputs) line("output", port.name + "  " + om::describe(port));
  line("memory",
       fmt::format("{} of weights, {} of activations", human_bytes(weight_size), human_bytes(memory_size)));
  if (wide_nodes > 0)
    line("float32", fmt::format("{} node(s) that float16 could break; --log=info lists them", wide_nodes));
  for (size_t i = 0; i < std::min(causes.size(), most_causes_shown); ++i) {
    line("", fmt::format("from \"{}\": {}", causes[i].node, causes[i].reason));
  }
  line("device code", describe(source));
  return text;
}

std::string Report::warnings() const {
  if (source != CodeSource::own || !chosen_for_user) return "";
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
