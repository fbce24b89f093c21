// One command line, from its flags to its last file, with all that there is to tell about it.
#pragma once

#include "driver/job/job_files.h"
#include "driver/messages.h"
#include "driver/report.h"
#include "import/open.h"

namespace omforge {

struct Job {
  std::string command;
  Arguments arguments;
  Messages messages;
  std::function<Source(const ModelFiles&)> open = open_model;
  bool in_batch = false;

  Paths inputs;  // run() lists them if it needs them and nobody has
  Report report;
  std::optional<Error> error;
  double seconds = 0;

  // Takes the words after the program's name.
  void read(std::string_view program, std::span<const std::string> words);
  // As read(), for a job that is about to run: a fault reaches its summary, where an older one would mislead.
  void read_to_run(std::string_view program, std::span<const std::string> words);

  // Converts, then writes the depfile and the summary. An error is noted, and thrown again.
  void run();

  std::string warning_lines() const;

  // What --summary writes, as JSON. An `indent` of -1 gives one line.
  std::string summary(int indent) const;
};

// What --jobs says; by default, the number of cores.
int job_count(const Arguments& given);

// The words of OMFORGE_FLAGS, then these.
std::vector<std::string> with_standing_flags(std::span<char* const> words);

}  // namespace omforge
