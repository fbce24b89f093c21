#include "driver/batch/job_list.h"

#include <map>

#include "driver/job/job.h"
#include "support/config_file.h"
#include "support/folders.h"
#include "support/number.h"
#include "support/text.h"

namespace omforge::batch {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view about_the_batch = "batch|batch_memory|shard|jobs|summary";
constexpr std::string_view not_for_a_job = "batch|batch_memory|shard|jobs|help|help_markdown|version";

std::vector<std::string> flags_for_all(const Arguments& batch) {
  std::vector<std::string> words;
  for (const Argument& argument : batch.known) {
    if (!is_among(argument.flag->name, about_the_batch)) words.push_back(argument.word());
  }
  words.insert(words.end(), batch.unknown.begin(), batch.unknown.end());
  return words;
}

bool is_atc(std::string_view word) {
  return is_among(fs::path(word).filename().native(), "atc|atc.bin|omforge");
}

[[noreturn]] void refuse_shell_word(std::string_view word) {
  throw Error(Code::bad_value, fmt::format("\"{}\" would need a shell", word),
              "give a batch only atc's command lines, one on each line");
}

void read_command(Entry& entry, std::string program, std::string_view text) try {
  std::vector<std::string> words = split_words(text);
  if (!words.empty() && is_atc(words.front())) {
    program = words.front();
    words.erase(words.begin());
  }
  if (!words.empty() && !words.front().starts_with('-')) refuse_shell_word(words.front());
  entry.words.insert(entry.words.end(), words.begin(), words.end());
  Job job;
  job.read(program, entry.words);
  entry.command = std::move(job.command);
  entry.arguments = std::move(job.arguments);
  for (const std::string& word : entry.arguments.unknown) {
    if (is_atc(word) || word.find_first_of(";&|<>") <= 1) refuse_shell_word(word);
  }
  for (const auto& [flag, value] : entry.arguments.known) {
    if (!is_among(flag->name, not_for_a_job)) continue;
    throw Error(Code::bad_value, fmt::format("a job cannot have --{}", flag->name), "leave it out");
  }
} catch (const Error& error) {
  entry.refusal = error;
}

// Jobs run in any order and on any machine, so none may touch a file that another writes.
void refuse_shared_files(std::vector<Entry>& entries, const Arguments& batch) {
  std::map<fs::path, fs::path> folders;  // thousands of files lie in a few
  const auto place = [&](const fs::path& file) {
    const auto [known, is_new] = folders.try_emplace(file.parent_path());
    if (is_new) known->second = place_of(file).parent_path();
    return (known->second / file.filename()).native();
  };
  const auto refuse = [](Entry& entry, const fs::path& file, std::string_view why, std::string fix) {
    entry.refusal.emplace(Code::bad_value, fmt::format("\"{}\" {}", file.string(), why), std::move(fix));
  };
  const auto writer = [](const Entry& other) { return fmt::format("is written by line {}", other.line); };

  std::map<std::string, Entry*> writers;  // null for the batch's own files
  for (const char* flag : {"batch", "summary"}) {
    if (batch.has(flag)) writers[place(batch[flag])] = nullptr;
  }
  for (Entry& entry : entries) {
    for (const fs::path& file : files_written(entry.arguments)) {
      Entry* const first = writers.try_emplace(place(file), &entry).first->second;
      if (first == &entry) continue;
      const std::string fix = "give each job an output of its own";
      refuse(entry, file, first == nullptr ? "belongs to the batch" : writer(*first) + " too", fix);
      if (first != nullptr) refuse(*first, file, writer(entry) + " too", fix);
    }
  }
  for (Entry& entry : entries) {
    for (const fs::path& file : files_named(entry.arguments)) {
      const auto found = writers.find(place(file));
      if (found == writers.end() || found->second == &entry) continue;
      if (found->second == nullptr) refuse_clashes(batch, {file});
      if (found->second != nullptr)
        refuse(entry, file, writer(*found->second),
               "move this job to a second batch, and run that afterwards");
    }
  }
}

}  // namespace

Shard Shard::parse(std::string_view text) {
  if (text.empty()) return {};
  const std::vector<std::string_view> parts = split(text, '/');
  const auto number = [](std::string_view part) { return number_in<int32_t>(part).value_or(0); };
  const Shard shard{number(parts.front()), number(parts.back())};
  if (parts.size() == 2 && shard.index >= 1 && shard.index <= shard.count) return shard;
  throw Error(Code::bad_value, fmt::format("--shard cannot be \"{}\"", text),
              "give K/N with K from 1 to N, as in --shard=1/4");
}

std::vector<Entry> read_jobs(std::string_view program, const Arguments& batch, Shard shard) {
  const std::vector<std::string> common = flags_for_all(batch);
  const std::vector<NumberedLine> lines = numbered_lines(batch["batch"]);
  std::vector<Entry> entries;
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    if (line->text.starts_with('#')) continue;
    Entry& entry = entries.emplace_back(Entry{.line = line->number, .command = line->text, .words = common});
    std::string text = line->text;
    while (text.ends_with('\\')) {
      text.back() = ' ';
      // A blank line ends the command, as in a shell.
      if (line + 1 != lines.end() && line[1].number == line->number + 1) text += (++line)->text;
    }
    read_command(entry, std::string(program), text);
  }
  refuse_shared_files(entries, batch);

  std::vector<Entry> chosen;
  for (int64_t i = shard.index - 1; i < std::ssize(entries); i += shard.count)
    chosen.push_back(std::move(entries[i]));
  return chosen;
}

}  // namespace omforge::batch
