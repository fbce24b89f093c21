// The cache as one hand-over sees it. Trouble with the cache is a warning, and never fails a conversion.
#pragma once

#include <map>

#include "device/cache.h"
#include "device/workspace.h"
#include "driver/handover/cache_key.h"

namespace omforge {

// What a run of the vendor's compiler left, besides its files.
struct Compilation {
  enum Origin { compiler, cache, cache_and_refit };

  Origin origin = compiler;
  std::string log;
  std::string why_air;  // empty if the source was handed over
};

class CompileCache {
 public:
  CompileCache(const Options& options, const Study& study, const Workspace& workspace, Messages& messages);

  // Fills the workspace's outputs and reports, as the compiler would have.
  std::optional<Compilation> fetch();
  void store(const Compilation& compilation);

 private:
  Compilation unpack(const Cache::Entry& entry) const;
  std::optional<Compilation> refit_entry(const std::string& key) const;
  void restore_side_files(const Cache::Entry& entry) const;
  Cache::Entry with_source(const Cache::Entry& entry) const;

  template <class Work>
  void guarded(const Work& work);

  const Options& options_;
  const Study& study_;
  const Workspace& workspace_;
  Messages& messages_;
  std::optional<Cache> cache_;  // absent while it is off
  CacheKey key_;
  // When each file that a flag names was last written before this run, so that an old one is not stored.
  std::map<std::string, std::optional<std::filesystem::file_time_type>> side_files_;
};

// Whether the user wants the files that the kernel compiler works with.
bool wants_kernel_files(const Arguments& given);

}  // namespace omforge
