// Runs a batch's jobs, one after another, in one worker.
#pragma once

#include "driver/batch/journal.h"

namespace omforge::batch {

// Stands for a job's command in the journal.
std::string key_of(const Entry& entry);

class Runner {
 public:
  explicit Runner(const Journal& journal) : journal_(journal) {}

  // Does nothing if the journal shows that the job's files are as it left them.
  Result run(const Entry& entry);

 private:
  std::string state_of_inputs(const Job& job);
  Source open_shared(const ModelFiles& files, const Job& job);

  const Journal& journal_;
  std::string programs_;  // the state of this program, and of the vendor's compiler if there is one

  // The last model, which stays mapped and parsed for the next job.
  struct Shared {
    ModelFiles files;
    std::string state;
    Source source;
  };
  std::optional<Shared> shared_;
  std::shared_ptr<const void> remains_;  // of the last job; they are freed only if another follows
};

// For a job that did not get to report for itself.
Result failure_of(const Entry& entry, const Error& error);

}  // namespace omforge::batch
