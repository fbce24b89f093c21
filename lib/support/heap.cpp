#include "support/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "support/parallel.h"

namespace omforge {
namespace {

constexpr int huge_page = 2 << 20;
constinit char* huge_start = nullptr;
constinit std::atomic<char*> advised_end = nullptr;

}  // namespace

void prepare_heap() {
  constexpr int reserved = 16 * huge_page;  // address space, not memory
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, reserved);
  mallopt(M_TOP_PAD, reserved);
  mallopt(M_TRIM_THRESHOLD, 2 * reserved);

  // Two blocks that are never touched or freed use up the small pages before the first whole huge one.
  constexpr size_t first_size = 256 << 10;  // more than is free, so the heap grows
  static char* volatile skipped[2];
  char* const first = static_cast<char*>(malloc(first_size));
  skipped[0] = first;
  const size_t gap = -(reinterpret_cast<uintptr_t>(first) + first_size) % huge_page;
  if (skipped[0] != nullptr) madvise(first + first_size + gap, reserved - huge_page, MADV_HUGEPAGE);
  skipped[1] = static_cast<char*>(malloc(gap));  // only now, since malloc writes just past the block
  if (first == nullptr) return;
  huge_start = first + first_size + gap;
  advised_end = huge_start + reserved - huge_page;
}

void follow_heap() {
  char* const from = advised_end;
  if (from == nullptr) return;
  const int64_t grown = (static_cast<char*>(sbrk(0)) - from) / huge_page * huge_page;
  if (grown > 0 && madvise(from, grown, MADV_HUGEPAGE) == 0) advised_end = from + grown;
}

void warm_heap() {
  if (huge_start == nullptr) return;
  constexpr int64_t for_any_model = 3 << 19;  // mostly the writer's buffers
  const int64_t used = static_cast<char*>(sbrk(0)) - mallinfo2().keepcost - huge_start;
  const char* const end = std::min(huge_start + 3 * used + for_any_model, advised_end.load());
  char* page = huge_start + (used / huge_page + 1) * huge_page;
  if (page >= end) return;
  in_background([page, end]() mutable {
    madvise(page, huge_page, MADV_POPULATE_WRITE);
    return (page += huge_page) < end;
  });
}

int64_t heap_in_use() { return static_cast<int64_t>(mallinfo2().uordblks); }

}  // namespace omforge
