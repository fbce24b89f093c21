#include "driver/batch/batch.h"

#include <cstring>
#include <deque>

#include "device/vendor.h"
#include "driver/batch/progress.h"
#include "driver/batch/runner.h"
#include "driver/flags/options.h"
#include "support/folders.h"
#include "support/memory.h"
#include "support/number.h"
#include "support/output_file.h"
#include "support/parallel.h"
#include "support/workers.h"

namespace omforge {
namespace batch {
namespace {

constexpr int64_t megabyte = 1 << 20;

int64_t memory_budget(const Arguments& given) {
  if (!given.has("batch_memory")) return available_memory() / 5 * 4;
  if (const auto megabytes = number_in<uint32_t>(given["batch_memory"])) return *megabytes * megabyte;
  throw Error(Code::bad_value, fmt::format("--batch_memory cannot be \"{}\"", given["batch_memory"]),
              "give a number of MiB, as in --batch_memory=8000");
}

struct Task {
  size_t job;
  int64_t model_size;
  int64_t memory;  // a generous guess
};

// The largest models go first, so that the cores finish together. Jobs on one model follow each other, so
// that a worker parses it once.
std::deque<Task> plan_tasks(std::span<const Entry> entries) {
  const bool has_vendor = find_vendor_atc().has_value();
  std::map<std::pair<std::string_view, std::string_view>, int64_t> sizes;
  std::deque<Task> tasks;
  for (size_t job = 0; job < entries.size(); ++job) {
    if (entries[job].refusal) continue;
    const Arguments& given = entries[job].arguments;
    const auto [known, is_new] = sizes.try_emplace({given["model"], given["weight"]});
    int64_t& size = known->second;
    if (is_new) {
      for (const std::filesystem::path& file : files_read(given)) size += size_of_file(file);
    }
    const bool by_vendor = (has_vendor || given.has("vendor_atc")) && !route_without_vendor(given);
    const bool holds_weights = by_vendor || asks_to_verify(given);
    tasks.push_back({job, size, (by_vendor ? 2048 : 32) * megabyte + (holds_weights ? 4 : 1) * size});
  }
  std::ranges::stable_sort(tasks, {}, [&](const Task& task) {
    return std::pair(-task.model_size, entries[task.job].arguments["model"]);
  });
  return tasks;
}

Error death_by(int signal) {
  const std::string what = fmt::format("the job was ended by signal {} ({})", signal, strsignal(signal));
  if (signal == SIGBUS) return {Code::unreadable_file, what, "do not change a model while it is converted"};
  return {Code::internal, what, signal == SIGKILL ? "if memory ran out, give a smaller --batch_memory" : ""};
}

class Batch {
 public:
  Batch(std::span<const Entry> entries, Journal journal, Messages& messages)
      : entries_(entries), journal_(std::move(journal)), messages_(messages), progress_(entries, messages) {}

  Progress& run(int most_at_once, int64_t budget) {
    for (size_t job = 0; job < entries_.size(); ++job) {
      if (entries_[job].refusal) progress_.finish(job, failure_of(entries_[job], *entries_[job].refusal));
    }
    std::deque<Task> waiting = plan_tasks(entries_);
    const auto count = static_cast<int>(std::clamp<int64_t>(std::ssize(waiting), 1, most_at_once));
    limit_workers(processor_count() / count);  // the threads of each process
    Runner runner(journal_);
    Workers workers(count, [&](size_t job) { return runner.run(entries_[job]).encode(); });

    std::map<size_t, int64_t> running;  // each job's memory
    const auto start_more = [&] {
      // A job that is larger than the whole budget runs alone.
      while (!waiting.empty() && workers.has_room() &&
             (running.empty() || waiting.front().memory <= budget)) {
        workers.start(waiting.front().job);
        budget -= running[waiting.front().job] = waiting.front().memory;
        waiting.pop_front();
      }
    };
    for (start_more(); !running.empty();) {
      const Workers::Answer answer = workers.next_answer();
      budget += running.extract(answer.task).mapped();
      start_more();
      record(answer);
    }
    return progress_;
  }

 private:
  void record(const Workers::Answer& answer) {
    Result result = answer.bytes ? Result::decode(*answer.bytes)
                                 : failure_of(entries_[answer.task], death_by(answer.signal));
    try {
      if (keeps_journal_ && result.status == Status::converted && !result.seal.empty()) journal_.add(result);
    } catch (const Error& error) {
      keeps_journal_ = false;
      messages_.warn("a second run will repeat the jobs: {}", error.headline());
    }
    progress_.finish(answer.task, std::move(result));
  }

  std::span<const Entry> entries_;
  Journal journal_;
  bool keeps_journal_ = true;
  Messages& messages_;
  Progress progress_;
};

}  // namespace
}  // namespace batch

void run_batch(std::string_view program, const Arguments& given, Messages& messages) {
  using namespace batch;
  const Shard shard = Shard::parse(given["shard"]);
  const int most_at_once = job_count(given);
  const int64_t budget = memory_budget(given);
  refuse_clashes(given, files_named(given));
  const std::vector<Entry> entries = read_jobs(program, given, shard);
  if (given.has("summary")) require_writable(given["summary"]);

  std::set<std::string> keys;
  for (const Entry& entry : entries) keys.insert(key_of(entry));
  Batch batch(entries, Journal(given["batch"], shard, keys), messages);
  Progress& progress = batch.run(most_at_once, budget);
  const std::optional<Error> failure = progress.conclude();
  if (given.has("summary")) write_file(given["summary"], progress.json_lines());
  if (failure) throw Error(*failure);
}

}  // namespace omforge
