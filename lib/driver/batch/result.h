// How a job ended. Workers send this to the batch, and the journal keeps it for the next run.
#pragma once

#include "driver/job/job.h"

namespace omforge::batch {

enum class Status { converted, up_to_date, failed };

struct Result {
  Status status = Status::failed;
  Code code = Code::internal;  // of a failure
  double seconds = 0;
  int64_t size = 0;  // of its files
  Strings files;     // the model is last
  Strings warnings;
  std::string text;     // to show: the error, or what a job without files printed
  std::string notice;   // to show once for all the jobs that have it
  std::string summary;  // one line of JSON
  std::string key;      // stands for the command
  std::string seal;     // stands for the state of all its files; empty if it must run again

  // `printed` is what the job showed while it ran.
  static Result of(const Job& job, std::string printed = {});

  std::string encode() const;
  static Result decode(std::string_view bytes);
};

}  // namespace omforge::batch
