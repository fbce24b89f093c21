#include "driver/flags/help.h"

#include "driver/flags/flags.h"
#include "support/text.h"

namespace omforge {
namespace {

using enum Flag::Route;

struct Section {
  Flag::Route route;
  std::string_view title;
  std::string_view text;
};

constexpr Section sections[] = {
    {any, "atc's flags that work everywhere", "These work with or without the vendor's compiler."},
    {ours, "omforge's own flags", "These are never handed to the vendor's compiler."},
    {compiler, "atc's flags that need the vendor's compiler",
     "Without it they are refused, but for the values noted."},
    {parser, "atc's flags that need the vendor's parser too",
     "As above. With one of these the model is always handed over as it is, never as AIR."},
    {recorded, "atc's flags that only steer the vendor's kernel compiler",
     "Without it they are checked and recorded in the file, and change nothing in it."},
};

constexpr std::string_view markdown_head = R"(# Flags

<!-- Made by: omforge --help_markdown | tail -n +2 > docs/flags.md -->

omforge takes atc's command line, and works the same when it is linked as `atc`.

| Spelling | Rule |
|---|---|
| `--name=value`, `--name value`, `-name=value` | The same. A flag that takes no value may have `=true` or `=false` |
| `--input-shape` | A `-` in a name reads as `_` |
| `--out_node` | Any prefix that fits one flag. atc's flags are tried before omforge's own |
| A repeated flag | The last value wins |
| An empty value | As if the flag were not given, unless it has a fixed list of values |
| `OMFORGE_FLAGS` | Further flags, with a shell's quoting, read before those of the command line |
| A word that belongs to no flag | Ignored with a warning |
| An unknown flag or chip | Handed to [the vendor's compiler](device-code.md#the-vendors-compiler) with a warning; refused without it |
)";

Flag::Route section_of(const Flag& flag) { return flag.built_in ? any : flag.route; }

std::string purpose(const Flag& flag) {
  if (flag.harmless.empty() || flag.built_in) return std::string(flag.help);
  return fmt::format("{}. Works everywhere: {}", flag.help, join(split(flag.harmless, '|'), ", "));
}

}  // namespace

std::string flags_help() {
  std::string page =
      "Converts a model into an .om file for an Ascend chip.\n"
      "Usage: omforge --model=FILE --framework=5 --output=PATH --soc_version=CHIP [FLAG...]\n";
  for (const Section& section : sections) {
    page += fmt::format("\n{}. {}\n", section.title, section.text);
    for (const Flag& flag : flags()) {
      if (section_of(flag) != section.route) continue;
      const std::string_view equals = flag.takes.shown.empty() ? "" : "=";
      page += fmt::format("  --{}{}{}\n        {}\n", flag.name, equals, flag.takes.shown, purpose(flag));
    }
  }
  return page;
}

std::string flags_markdown() {
  const auto code = [](std::string_view word) { return word.empty() ? "" : fmt::format("`{}`", word); };
  std::string page(markdown_head);
  for (const Section& section : sections) {
    page += fmt::format("\n## {}\n\n{}\n\n| Flag | Value | Purpose |\n|---|---|---|\n", section.title,
                        section.text);
    for (const Flag& flag : flags()) {
      if (section_of(flag) != section.route) continue;
      page += fmt::format("| `--{}` | {} | {} |\n", flag.name, join(split(flag.takes.shown, '|'), ", ", code),
                          purpose(flag));
    }
  }
  return page;
}

}  // namespace omforge
