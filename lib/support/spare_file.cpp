#include "support/spare_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include <array>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "support/output_file.h"
#include "support/parallel.h"

namespace omforge {
namespace {

constexpr int64_t step_size = 512 << 10;
constexpr int64_t most_bytes = 64 << 20;  // more would have left the processor's caches before it is written

bool write_zeros(const Descriptor& file, int64_t offset) {
  alignas(4096) static char page[4096];
  std::array<iovec, step_size / sizeof page> parts{};
  parts.fill({page, sizeof page});
  return pwritev(file.get(), parts.data(), parts.size(), offset) == step_size;
}

}  // namespace

struct SpareFile::State {
  std::filesystem::path target;
  std::atomic_flag started;
  std::atomic<bool> taken = false;
  std::mutex mutex;
  Descriptor file;
  int64_t filled = 0;

  bool step(int64_t size) {
    if (taken) return false;  // before the lock, or take() might never get it
    const std::lock_guard lock(mutex);
    if (taken) return false;
    if (!file.valid()) {
      file = open_nameless_beside(target);
      // A failure may leave what room there was taken, which other outputs need.
      if (file.valid() && fallocate(file.get(), 0, 0, size) != 0) file = Descriptor();
      return file.valid();
    }
    return write_zeros(file, filled) && (filled += step_size) < size;
  }
};

SpareFile::SpareFile(const std::filesystem::path& target) : state_(std::make_shared<State>()) {
  state_->target = target;
}

void SpareFile::expect(int64_t size) {
  size = std::min(size, most_bytes) / step_size * step_size;
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);  // passing it raises a signal
  if (size == 0 || std::cmp_greater(size, limit.rlim_cur) || state_->started.test_and_set()) return;
  in_background([state = state_, size] { return state->step(size); });
}

Descriptor SpareFile::take() {
  state_->taken = true;
  std::unique_lock lock(state_->mutex, std::defer_lock);
  while (!lock.try_lock()) std::this_thread::yield();  // a step takes less time than waking up would
  return std::move(state_->file);
}

}  // namespace omforge
