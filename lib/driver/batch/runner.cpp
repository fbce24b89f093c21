#include "driver/batch/runner.h"

#include "device/vendor.h"
#include "support/environment.h"
#include "support/folders.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/mapped_file.h"
#include "support/text.h"

namespace omforge::batch {
namespace {

namespace fs = std::filesystem;

std::string state_of(const auto& files) {
  return join(files, "\n", [](const fs::path& file) { return file.native() + stamp_of(file); });
}

// By size and date alone, which are the same on every machine of a farm.
std::string state_of_programs(const Paths& programs) {
  return join(programs, "\n", [](const fs::path& file) {
    std::error_code gone;
    return fmt::format("{} {}", file_size(file, gone),
                       last_write_time(file, gone).time_since_epoch().count());
  });
}

std::string seal_of(const std::string& inputs, const Arguments& given, const Strings& files) {
  return Hash().add(inputs).add(state_of(files_written(given))).add(state_of(files)).hex();
}

Job job_of(const Entry& entry) {
  return {.command = entry.command, .arguments = entry.arguments, .in_batch = true};
}

}  // namespace

std::string key_of(const Entry& entry) {
  Hash hash;
  for (const std::string& word : entry.words) hash.add(word);
  return hash.hex();
}

Result failure_of(const Entry& entry, const Error& error) {
  Job job = job_of(entry);
  job.error = error;
  return Result::of(job);
}

std::string Runner::state_of_inputs(const Job& job) {
  if (programs_.empty()) {
    programs_ = state_of_programs({"/proc/self/exe"});
    for (const char* name : steering_variables) programs_ += fmt::format("\n{}", environment(name));
    if (const auto atc = find_vendor_atc()) programs_ += state_of_programs(files_of_compiler(*atc));
  }
  const std::string_view named = job.arguments["vendor_atc"];
  return programs_ + (named.empty() ? "" : state_of_programs(files_of_compiler(named))) +
         state_of(job.inputs);
}

Source Runner::open_shared(const ModelFiles& files, const Job& job) {
  const Paths named = files_named(job.arguments);
  Paths parts{files.model, files.weights, files.op_name_map};
  std::ranges::copy_if(job.inputs, std::back_inserter(parts),
                       [&](const fs::path& file) { return std::ranges::count(named, file) == 0; });
  const std::string state = state_of(parts);
  if (shared_ && shared_->files == files && shared_->state == state) {
    log::info("the model is already parsed");
  } else {
    shared_.reset();
    shared_ = Shared{files, state, open_model(files)};
  }
  return shared_->source;
}

Result Runner::run(const Entry& entry) {
  remains_.reset();
  Job job = job_of(entry);
  job.inputs = files_read(job.arguments);
  const std::string key = key_of(entry);
  const std::string inputs = state_of_inputs(job);  // now, so that a change during the job makes it stale
  for (const Result& earlier : journal_.find(key)) {
    if (earlier.seal != seal_of(inputs, job.arguments, earlier.files)) continue;
    Result result = earlier;
    result.status = Status::up_to_date;
    result.seconds = 0;
    return result;
  }

  if (shared_ && MappedFile::find_changed()) shared_.reset();  // or it would fail a job that does not use it
  std::string printed;
  job.messages.show = [&](std::string_view text) { printed += text; };
  job.open = [&](const ModelFiles& files) { return open_shared(files, job); };
  try {
    job.run();
  } catch (const std::exception&) {
    job.error = current_error();
  }
  Result result = Result::of(job, std::move(printed));
  result.key = key;
  remains_ = job.report.remains;
  if (!result.files.empty()) result.seal = seal_of(inputs, job.arguments, result.files);
  return result;
}

}  // namespace omforge::batch
