#include "device/cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "core/base.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/mapped_file.h"
#include "support/output_file.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

// An entry is a name and contents for each file, each part after its 8-byte size; and then the hash.
using Parts = std::vector<std::string_view>;

std::string seal(std::string_view key, const Parts& parts) {
  Hash hash;
  hash.add(key);
  for (const std::string_view part : parts) hash.add(part);
  return hash.hex();
}

std::optional<Parts> read_parts(std::string_view key, std::string_view bytes) {
  Parts parts;
  while (bytes.size() >= sizeof(uint64_t) + Hash::digits) {
    const auto size = load<uint64_t>(bytes.data());
    bytes.remove_prefix(sizeof size);
    parts.push_back(bytes.substr(0, size));
    bytes.remove_prefix(parts.back().size());
  }
  if (parts.size() % 2 != 0 || bytes != seal(key, parts)) return std::nullopt;
  return parts;
}

struct Entry {
  fs::path path;
  uint64_t size;
  fs::file_time_type used;
};

// The last used first. Another job may remove any of them at any time.
std::vector<Entry> list_entries(const fs::path& folder) {
  std::vector<Entry> entries;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    std::error_code gone;
    const uint64_t size = file.file_size(gone);
    if (!gone) entries.push_back({file.path(), size, file.last_write_time(gone)});
  }
  std::ranges::sort(entries, std::greater{}, &Entry::used);
  return entries;
}

// The file system's own clock is too coarse to order entries that are used in quick succession.
void mark_used(const fs::path& entry) {
  std::error_code gone;
  fs::last_write_time(entry, fs::file_time_type::clock::now(), gone);
}

}  // namespace

Cache::Cache(const fs::path& parent, uint64_t most_bytes)
    : folder_(parent / fmt::format("omforge-{}", geteuid())), most_bytes_(most_bytes) {
  fs::create_directories(parent);
  struct stat status{};
  if ((mkdir(folder_.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(folder_.c_str(), &status) != 0) {
    const char* reason = std::strerror(errno);
    fail(Code::unwritable_file, "cannot make \"{}\": {}", folder_.string(), reason);
  }
  // Entries hold the user's weights, and code that a device will run.
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    fail(Code::unwritable_file, "\"{}\" is not a folder that only you can use", folder_.string());
  }
}

bool Cache::fetch(const std::string& key, const fs::path& folder, std::string_view except) const {
  std::shared_ptr<const MappedFile> entry;
  try {
    entry = MappedFile::open(folder_ / key);
  } catch (const Error&) {
    return false;
  }
  const std::optional<Parts> parts = read_parts(key, entry->bytes());
  if (!parts) {
    log::info("the cache entry {} is damaged", key);
    fs::remove(folder_ / key);
    return false;
  }
  mark_used(folder_ / key);
  for (size_t i = 0; i < parts->size(); i += 2) {
    const fs::path name = (*parts)[i];
    if (*name.begin() != except) write_file(folder / name, (*parts)[i + 1]);
  }
  return true;
}

bool Cache::store(const std::string& key, const Files& files) const {
  std::vector<std::shared_ptr<const MappedFile>> mapped;
  Parts parts;
  for (const auto& [name, path] : files) {
    parts.emplace_back(name.native());
    parts.push_back(mapped.emplace_back(MappedFile::open(path))->bytes());
  }
  uint64_t total = Hash::digits;
  for (const std::string_view part : parts) total += sizeof(uint64_t) + part.size();
  if (total > most_bytes_) return false;

  OutputFile entry(folder_ / key, static_cast<int64_t>(total));
  int64_t end = 0;
  const auto append = [&](std::string_view bytes) {
    entry.write(std::exchange(end, end + bytes.size()), bytes);
  };
  for (const std::string_view part : parts) {
    const uint64_t size = part.size();
    append({reinterpret_cast<const char*>(&size), sizeof size});
    append(part);
  }
  append(seal(key, parts));
  entry.commit();
  chmod((folder_ / key).c_str(), S_IRUSR | S_IWUSR);
  mark_used(folder_ / key);
  trim();
  return true;
}

std::vector<std::string> Cache::keys_starting(std::string_view prefix) const {
  std::vector<std::string> keys;
  for (const Entry& entry : list_entries(folder_)) {
    if (entry.path.filename().native().starts_with(prefix)) keys.push_back(entry.path.filename());
  }
  return keys;
}

void Cache::trim() const {
  uint64_t total = 0;
  for (const Entry& entry : list_entries(folder_)) {
    total += entry.size;
    if (total > most_bytes_) fs::remove(entry.path);
  }
}

}  // namespace omforge
