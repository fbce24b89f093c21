// A store of folders by key, for what the vendor's compiler made.
//
// An entry is one file that ends in a hash of its key and contents. It is written whole and then renamed, and
// read through a mapping, so jobs that share the cache need no locks.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace omforge {

class Cache {
 public:
  // The files of an entry: each one's name in it, and where it is now.
  using Files = std::map<std::filesystem::path, std::filesystem::path>;

  // Keeps the entries in a folder under `parent` that is this user's alone, or throws.
  Cache(const std::filesystem::path& parent, uint64_t most_bytes);

  // Writes an entry's files under `folder`, but for those in its subfolder `except`. An entry that is
  // damaged is removed, and counts as missing.
  bool fetch(const std::string& key, const std::filesystem::path& folder, std::string_view except = "") const;

  // Removes the entries that were used longest ago, to make room. Says whether the entry fits at all.
  bool store(const std::string& key, const Files& files) const;

  // The last used first.
  std::vector<std::string> keys_starting(std::string_view prefix) const;

 private:
  void trim() const;

  std::filesystem::path folder_;
  uint64_t most_bytes_;
};

}  // namespace omforge
