// The programs' operator new. A conversion makes and drops tens of thousands of small vectors and names, and
// malloc would take a quarter of the passes' time. The allocators that do better take longer to start than
// that saves. So each thread keeps lists of its free small blocks, and malloc serves the rest.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "support/heap.h"

namespace {

constexpr size_t grain = __STDCPP_DEFAULT_NEW_ALIGNMENT__;
constexpr size_t most_grains = 256;
constexpr size_t largest_chunk = 64 << 10;

// The word before a block holds its size in grains, with that word, or 0 if it is malloc's.
size_t& grains_of(void* block) { return static_cast<size_t*>(block)[-1]; }

struct FreeBlock {
  FreeBlock* next;
};

// Blocks of one size lie together, so a walk over a graph's nodes has strides that the processor can foresee.
struct Shelf {
  FreeBlock* freed;
  char* fresh;
  uint32_t fresh_count, chunk_count;
};

constinit thread_local Shelf shelves[most_grains + 1] = {};

[[gnu::noinline]] char* large_block(size_t size) {
  char* const start = size + grain > size ? static_cast<char*>(std::malloc(size + grain)) : nullptr;
  if (start == nullptr) throw std::bad_alloc();
  omforge::follow_heap();
  grains_of(start + grain) = 0;
  return start + grain;
}

}  // namespace

void* operator new(size_t size) {
  if (size > most_grains * grain - sizeof(size_t)) return large_block(size);
  const size_t grains = (size + sizeof(size_t) + grain - 1) / grain;
  Shelf& shelf = shelves[grains];
  if (FreeBlock* const block = shelf.freed) {
    shelf.freed = block->next;
    return block;
  }
  if (shelf.fresh_count == 0) {
    const size_t count =
        std::min(2 * size_t{shelf.chunk_count} + 1 + 64 / grains, largest_chunk / (grains * grain));
    shelf.fresh = large_block(count * grains * grain);
    shelf.fresh_count = shelf.chunk_count = count;
  }
  char* const block = shelf.fresh;
  shelf.fresh += grains * grain;
  --shelf.fresh_count;
  grains_of(block) = grains;
  return block;
}

void operator delete(void* block) noexcept {
  if (block == nullptr) return;
  const size_t grains = grains_of(block);
  if (grains == 0) return std::free(static_cast<char*>(block) - grain);
  shelves[grains].freed = new (block) FreeBlock{shelves[grains].freed};
}

void operator delete(void* block, size_t) noexcept { operator delete(block); }
