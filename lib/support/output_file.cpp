#include "support/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>

#include "support/folders.h"
#include "support/held_signals.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& target) { return target.has_parent_path() ? target.parent_path() : "."; }

}  // namespace

Descriptor open_nameless_beside(const fs::path& target) {
  return Descriptor(open(folder_of(target).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
}

OutputFile::OutputFile(fs::path target, int64_t size, Descriptor spare)
    : target_(std::move(target)), file_(std::move(spare)) {
  struct stat existing{};
  if (stat(target_.c_str(), &existing) != 0) {
    check(errno != ENAMETOOLONG);
  } else if (!S_ISREG(existing.st_mode)) {
    fail(Code::unwritable_file, "cannot write \"{}\": it is {}", target_.string(),
         S_ISDIR(existing.st_mode) ? "a folder" : "not a regular file");
  }
  if (!file_.valid())
    open_new();
  else if (lseek(file_.get(), 0, SEEK_END) > size)
    check(ftruncate(file_.get(), size) == 0);
  while (size > 0 && fallocate(file_.get(), 0, 0, size) != 0 && errno != EOPNOTSUPP) check(errno == EINTR);
}

void OutputFile::open_new() {
  const fs::path folder = folder_of(target_);
  std::error_code error;
  fs::create_directories(folder, error);
  errno = error.value();
  check(!error);

  file_ = open_nameless_beside(target_);
  if (!file_.valid() && (errno == EOPNOTSUPP || errno == EISDIR))  // as on network and FAT file systems
    file_ = Descriptor(fcntl(named_.emplace(folder, Temporary::file).descriptor(), F_DUPFD_CLOEXEC, 0));
  check(file_.valid());
}

void OutputFile::write(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file_.get(), bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    check(written > 0);
    bytes.remove_prefix(written);
    offset += written;
  }
}

void OutputFile::commit() {
  if (named_) {
    check(close(file_.release()) == 0);  // network file systems report failed writes only now
    return check(rename(named_->path().c_str(), target_.c_str()) == 0);
  }
  const std::string self = fmt::format("/proc/self/fd/{}", file_.get());
  const auto link_as = [&](const fs::path& name) {
    return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  };
  if (link_as(target_)) return;
  check(errno == EEXIST);

  // A link cannot replace a file, so it goes to a temporary name first.
  const fs::path name = temporary_name(folder_of(target_));
  const HeldSignals held;
  check(link_as(name));
  if (rename(name.c_str(), target_.c_str()) == 0) return;
  const Error error = unwritable(target_);
  unlink(name.c_str());
  throw Error(error);
}

void OutputFile::check(bool succeeded) const {
  if (!succeeded) throw unwritable(target_);
}

Error unwritable(const fs::path& target) {
  const char* reason = std::strerror(errno);
  return {Code::unwritable_file, fmt::format("cannot write \"{}\": {}", target.string(), reason)};
}

void write_file(const fs::path& target, std::string_view bytes) {
  if (is_stream(target)) {
    const Descriptor stream(open(target.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!stream.valid() || !stream.write_all(bytes)) throw unwritable(target);
    return;
  }
  OutputFile file(target, std::ssize(bytes));
  file.write(0, bytes);
  file.commit();
}

void update_file(const fs::path& target, std::string_view bytes) {
  std::error_code absent;
  if (fs::file_size(target, absent) == bytes.size()) {
    const Descriptor file(open(target.c_str(), O_RDONLY | O_CLOEXEC));
    std::string old(bytes.size(), '\0');
    if (read(file.get(), old.data(), old.size()) == std::ssize(old) && old == bytes &&
        futimens(file.get(), nullptr) == 0)
      return;
  }
  write_file(target, bytes);
}

void require_writable(const fs::path& target) {
  if (!is_stream(target)) const OutputFile trial(target, 1);
}

}  // namespace omforge
