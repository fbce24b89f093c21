#include "support/mapped_file.h"

#include <fcntl.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <csignal>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "core/base.h"
#include "support/descriptor.h"
#include "support/error.h"
#include "support/parallel.h"

namespace omforge {
namespace {

struct Watched {
  std::filesystem::path path;
  struct stat status;
  std::thread::id owner;

  bool has_changed() const {
    struct stat now{};
    if (stat(path.c_str(), &now) != 0 || now.st_ino != status.st_ino || now.st_dev != status.st_dev)
      return false;
    return now.st_size != status.st_size || now.st_mtim.tv_sec != status.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != status.st_mtim.tv_nsec;
  }
};

constinit std::mutex watch_mutex;
void (*say_last_words)(const Error&) = nullptr;

// By their first byte. Never destroyed, since other threads may outlive main().
std::map<const void*, Watched>& watched_files() {
  static auto& files = *new std::map<const void*, Watched>;
  return files;
}

Error changed(const std::filesystem::path& path) {
  return {Code::unreadable_file, fmt::format("\"{}\" changed while it was being read", path.string()),
          "wait until it is whole, and run the command again"};
}

// The signal comes from a plain read of a mapping, so this thread holds no lock that is needed here. The
// mutex is kept, which stops any other thread that meets the same fate.
void on_bus_error(int signal, siginfo_t* info, void*) {
  watch_mutex.lock();
  if (auto file = watched_files().upper_bound(info->si_addr); file != watched_files().begin()) {
    --file;
    if (info->si_addr < static_cast<const char*>(file->first) + file->second.status.st_size)
      say_last_words(changed(file->second.path));
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

std::shared_ptr<const MappedFile> MappedFile::open(const std::filesystem::path& path, Watch watch) {
  const auto refuse = [&](std::string_view why) {
    fail(Code::unreadable_file, "cannot read \"{}\": {}", path.string(), why);
  };
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file.valid() || fstat(file.get(), &status) != 0) refuse(std::strerror(errno));
  if (!S_ISREG(status.st_mode))
    refuse(S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");

  std::string_view bytes;
  if (status.st_size > 0) {
    const void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start == MAP_FAILED) refuse(std::strerror(errno));
    bytes = {static_cast<const char*>(start), static_cast<size_t>(status.st_size)};
    ASAN_POISON_MEMORY_REGION(bytes.end(), -bytes.size() % 4096);  // or it misses reads just past the end
    const std::lock_guard lock(watch_mutex);
    if (watch == watched) watched_files()[start] = {path, status, std::this_thread::get_id()};
  }
  return std::shared_ptr<const MappedFile>(new MappedFile(bytes));
}

std::optional<std::filesystem::path> MappedFile::find_changed() {
  const std::lock_guard lock(watch_mutex);
  for (const auto& [start, file] : watched_files()) {
    if (file.owner == std::this_thread::get_id() && file.has_changed()) return file.path;
  }
  return std::nullopt;
}

void MappedFile::watch_with(const MappedFile& theirs) const {
  const std::lock_guard lock(watch_mutex);
  auto& files = watched_files();
  if (files.contains(bytes_.data()) && files.contains(theirs.bytes_.data()))
    files[bytes_.data()].owner = files[theirs.bytes_.data()].owner;
}

void MappedFile::require_unchanged() {
  if (const auto path = find_changed()) throw changed(*path);
}

void MappedFile::drop_pages() {
  std::vector<std::string_view> parts;
  {
    const std::lock_guard lock(watch_mutex);
    for (const auto& [start, file] : watched_files()) {
      const std::string_view bytes(static_cast<const char*>(start), file.status.st_size);
      const size_t step = round_up(ceil_div(std::ssize(bytes), worker_count()), 2 << 20);
      if (bytes.size() < (8 << 20)) continue;  // not worth waking a thread
      for (size_t at = 0; at < bytes.size(); at += step) parts.push_back(bytes.substr(at, step));
    }
  }
  parallel_for(std::ssize(parts), [&](int64_t part, int) {
    madvise(const_cast<char*>(parts[part].data()), parts[part].size(), MADV_DONTNEED);
  });
}

void on_shrunk_file(void (*last_words)(const Error&)) {
  say_last_words = last_words;
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

void read_ahead(const std::shared_ptr<const MappedFile>& file) {
  constexpr size_t least = 1 << 20;
  constexpr size_t most = 32 << 20;  // about what can be mapped while a graph is built
  // The system maps so much around a page that is asked for. Asking for each would take twice as long.
  constexpr size_t step = 64 << 10;
  if (file->bytes().size() < least) return;
  // What is not cached yet is then read into huge pages, which cost next to nothing to map and unmap.
  madvise(const_cast<char*>(file->bytes().data()), file->bytes().size(), MADV_HUGEPAGE);
  in_background([weak = std::weak_ptr(file), at = size_t{0}]() mutable {
    const auto kept = weak.lock();
    return kept && madvise(const_cast<char*>(&kept->bytes()[at]), 1, MADV_POPULATE_READ) == 0 &&
           (at += step) < std::min(kept->bytes().size(), size_t{most});
  });
}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
  {
    const std::lock_guard lock(watch_mutex);
    watched_files().erase(bytes_.data());
  }
  ASAN_UNPOISON_MEMORY_REGION(bytes_.end(), -bytes_.size() % 4096);
  munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace omforge
