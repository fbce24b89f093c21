#include "driver/job/depfile.h"

#include <algorithm>

#include "support/process.h"
#include "support/text.h"

namespace omforge {
namespace {

bool is_one_of(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

// A model chooses the names of its external data, so no name may be read as anything but a file's. What
// cannot be escaped becomes "?": Make then finds the file by its pattern, and Ninja always rebuilds.
std::string escaped(std::string_view path) {
  std::string word;
  for (const char letter : path) {
    if (static_cast<unsigned char>(letter) < ' ' || is_one_of(letter, "\x7f\\;|")) {
      word += '?';
      continue;
    }
    if (is_one_of(letter, " #:")) word += '\\';
    if (letter == '$') word += '$';
    word += letter;
  }
  if (word.starts_with('~')) word.front() = '?';
  if (word.ends_with('&')) word.back() = '?';
  if (word.ends_with("\\ ") || word.ends_with("\\:")) word.replace(word.size() - 2, 2, "?");
  return word;
}

// Make reads "a(b)" so, however it is spelt. A file that does not exist stands in, and forces a rebuild.
bool is_member_of_archive(std::string_view path) { return path.ends_with(')'); }
constexpr char never_there[] = "omforge-input-that-make-cannot-name";

// Not an assignment, a pattern or a special target such as .IGNORE.
bool can_be_target(const std::filesystem::path& path, std::string_view word) {
  return word.find_first_of("=%?*[") == std::string_view::npos && !path.filename().native().starts_with('.');
}

std::string as_target(std::string word) {
  std::ranges::replace(word, '=', '?');
  return join(split(word, '%'), "\\%");
}

}  // namespace

std::string depfile_text(const std::filesystem::path& target, const Paths& inputs) {
  // With the program first, Make cannot take an "=" in the next name for an assignment.
  std::string rule =
      fmt::format("{}: {}", as_target(escaped(target.native())), escaped(this_program().native()));
  // With a rule of its own, an input that has gone makes the target stale and does not stop Make.
  std::string empty_rules;
  for (const std::filesystem::path& input : inputs) {
    const std::string word = is_member_of_archive(input.native()) ? never_there : escaped(input.native());
    rule += " \\\n  " + word;
    if (can_be_target(input, word)) empty_rules += fmt::format("\n{}:\n", word);
  }
  return rule + "\n" + empty_rules;
}

}  // namespace omforge
