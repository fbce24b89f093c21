#include "support/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>

#include "support/descriptor.h"
#include "support/error.h"
#include "support/parallel.h"

namespace omforge {

std::shared_ptr<const MappedFile> MappedFile::open(const std::filesystem::path& path) {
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
  }
  return std::shared_ptr<const MappedFile>(new MappedFile(bytes));
}

void read_ahead(const std::shared_ptr<const MappedFile>& file) {
  static constexpr size_t step =
      1 << 20;                       // each call keeps the other threads from changing the address space
  constexpr size_t most = 32 << 20;  // about what can be mapped while a graph is built
  if (file->bytes().size() < step) return;
  // What is not cached yet is then read into huge pages, which cost next to nothing to map and unmap.
  madvise(const_cast<char*>(file->bytes().data()), file->bytes().size(), MADV_HUGEPAGE);
  prepare_in_background([file] {
    for (std::string_view rest = file->bytes().substr(0, most); !rest.empty();) {
      const size_t size = std::min(step, rest.size());
      madvise(const_cast<char*>(rest.data()), size, MADV_POPULATE_READ);
      rest.remove_prefix(size);
    }
  });
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace omforge
