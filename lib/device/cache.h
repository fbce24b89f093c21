// A store of named bytes by key, for what the vendor's compiler made.
//
// An entry is one file that ends in a hash of its key and contents. It is written whole and then renamed, and
// read through a mapping, so jobs that share the cache need no locks.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/mapped_file.h"

namespace omforge {

class Cache {
 public:
  struct Entry {
    std::map<std::string, std::string_view> parts;
    std::vector<std::shared_ptr<const MappedFile>> files;  // that the parts point into

    void add_file(const std::string& name, const std::filesystem::path& path);
  };

  // Keeps the entries in a folder under `parent` that is this user's alone, or throws.
  Cache(const std::filesystem::path& parent, uint64_t most_bytes);

  // An entry that is damaged is removed, and counts as missing.
  std::optional<Entry> fetch(const std::string& key) const;

  // Removes the entries that were used longest ago, to make room. Says whether the entry fits at all.
  bool store(const std::string& key, const Entry& entry) const;

  // The last used first.
  std::vector<std::string> keys_starting(std::string_view prefix) const;

 private:
  void trim() const;

  std::filesystem::path folder_;
  uint64_t most_bytes_;
};

}  // namespace omforge
