#include "support/output_file.h"

#include <fcntl.h>
#include <sys/random.h>

#include <cstring>

#include "support/error.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& target) { return target.has_parent_path() ? target.parent_path() : "."; }

// Random, because jobs on several machines may share the folder.
fs::path temporary_name(const fs::path& target) {
  uint64_t random = 0;
  ensure(getrandom(&random, sizeof random, 0) == sizeof random, "no random bytes");
  return folder_of(target) / fmt::format(".omforge-{:016x}.tmp", random);
}

}  // namespace

OutputFile::OutputFile(fs::path target, int64_t size) : target_(std::move(target)) {
  std::error_code error;
  fs::create_directories(folder_of(target_), error);
  errno = error.value();
  check(!error);

  file_ = Descriptor(open(folder_of(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (!file_.valid()) {  // network and FAT file systems have no nameless files
    fs::path name = temporary_name(target_);
    file_ = Descriptor(open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    check(file_.valid());
    temporary_ = std::move(name);
  }
  if (size > 0 && fallocate(file_.get(), 0, 0, size) != 0 && errno != EOPNOTSUPP) {
    const int reason = errno;
    if (!temporary_.empty()) unlink(temporary_.c_str());  // no destructor runs after a failed constructor
    errno = reason;
    check(false);
  }
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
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
  if (temporary_.empty()) {
    // A link cannot replace a file, so it goes to a temporary name first.
    fs::path name = temporary_name(target_);
    const std::string self = fmt::format("/proc/self/fd/{}", file_.get());
    check(linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0);
    temporary_ = std::move(name);
  }
  check(close(file_.release()) == 0);  // network file systems report failed writes only now
  check(rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
}

void OutputFile::check(bool succeeded) const {
  if (succeeded) return;
  const char* reason = std::strerror(errno);
  fail(Code::unwritable_file, "cannot write \"{}\": {}", target_.string(), reason);
}

void write_file(const fs::path& target, std::string_view bytes) {
  OutputFile file(target, std::ssize(bytes));
  file.write(0, bytes);
  file.commit();
}

}  // namespace omforge
