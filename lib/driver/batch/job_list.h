// The file that --batch names, as jobs.
#pragma once

#include <optional>

#include "driver/job/job_files.h"

namespace omforge::batch {

struct Entry {
  int64_t line;  // where it starts
  std::string command;
  std::vector<std::string> words;  // the batch's own flags for all jobs, then the line's
  Arguments arguments;
  std::optional<Error> refusal;  // why it is not run
};

// Every `count`th job, starting with the `index`th. Both count from 1.
struct Shard {
  int64_t index = 1;
  int64_t count = 1;

  static Shard parse(std::string_view text);
};

// A line that cannot be read, or that clashes with another, gets a refusal. Every shard checks all the lines
// and so comes to the same verdict.
std::vector<Entry> read_jobs(std::string_view program, const Arguments& batch, Shard shard);

}  // namespace omforge::batch
