// The programs' operator new. A conversion makes and drops tens of thousands of small vectors and names, and
// malloc would take a quarter of the passes' time. The allocators that do better take longer to start than
// that saves. So each thread keeps lists of its free small blocks, and malloc serves the rest.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

#include "support/heap.h"

namespace {

constexpr size_t grain = __STDCPP_DEFAULT_NEW_ALIGNMENT__;
constexpr size_t most_grains = 256;
constexpr size_t largest_chunk = 64 << 10;
constexpr uint32_t most_owners = 64;  // further threads share numbers, which does no harm

// What lies before each block.
struct Label {
  uint32_t grains;  // the block's size with its label, or 0 if it is malloc's
  uint32_t owner;   // the number of the thread whose shelf it came from
};

Label& label_of(void* block) { return static_cast<Label*>(block)[-1]; }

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
constinit thread_local uint32_t own_number = 0;  // 0 until the thread first allocates
constinit std::atomic<uint32_t> owner_count = 0;

// By owner, the blocks that other threads have freed. If those kept them, a thread that makes what another
// drops, as with the graphs of gears, would need new memory for each job of a batch.
constinit std::atomic<FreeBlock*> returned[most_owners + 1] = {};

void shelve(void* block) {
  Shelf& shelf = shelves[label_of(block).grains];
  shelf.freed = new (block) FreeBlock{shelf.freed};
}

[[gnu::noinline]] void give_back(void* block) {
  std::atomic<FreeBlock*>& list = returned[label_of(block).owner];
  auto* const freed = new (block) FreeBlock{list};
  while (!list.compare_exchange_weak(freed->next, freed)) continue;
}

[[gnu::noinline]] char* large_block(size_t size) {
  char* const start = size + grain > size ? static_cast<char*>(std::malloc(size + grain)) : nullptr;
  if (start == nullptr) throw std::bad_alloc();
  omforge::follow_heap();
  label_of(start + grain) = {};
  return start + grain;
}

// Gives an empty shelf freed blocks or fresh ones.
[[gnu::noinline]] void restock(size_t grains) {
  if (own_number == 0) own_number = 1 + owner_count++ % most_owners;
  for (FreeBlock* block = returned[own_number].exchange(nullptr); block != nullptr;)
    shelve(std::exchange(block, block->next));
  Shelf& shelf = shelves[grains];
  if (shelf.freed != nullptr) return;
  const size_t count =
      std::min(2 * size_t{shelf.chunk_count} + 1 + 64 / grains, largest_chunk / (grains * grain));
  shelf.fresh = large_block(count * grains * grain);
  shelf.fresh_count = shelf.chunk_count = count;
}

}  // namespace

void* operator new(size_t size) {
  if (size > most_grains * grain - sizeof(Label)) return large_block(size);
  const uint32_t grains = (size + sizeof(Label) + grain - 1) / grain;
  Shelf& shelf = shelves[grains];
  if (shelf.freed == nullptr && shelf.fresh_count == 0) restock(grains);
  if (shelf.freed != nullptr) {
    // The blocks of a large graph that was dropped have left the cache.
    __builtin_prefetch(shelf.freed->next);
    return std::exchange(shelf.freed, shelf.freed->next);
  }
  char* const block = shelf.fresh;
  shelf.fresh += grains * grain;
  --shelf.fresh_count;
  label_of(block) = {grains, own_number};
  return block;
}

void operator delete(void* block) noexcept {
  if (block == nullptr) return;
  const Label label = label_of(block);
  if (label.grains == 0)
    std::free(static_cast<char*>(block) - grain);
  else if (label.owner == own_number)
    shelve(block);
  else
    give_back(block);
}

void operator delete(void* block, size_t) noexcept { operator delete(block); }
