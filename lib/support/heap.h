// Sets up the C library's heap for a process that is over in milliseconds.
#pragma once

#include <cstdint>

namespace omforge {

// Page faults on a fresh heap cost more than all the passes. After this, the heap starts on huge pages, where
// the system has them, serves every thread, and is not given back to be faulted in again.
void prepare_heap();

// Asks for huge pages for what the heap has grown by since. Each walk over a large graph would otherwise
// spend most of its time on looking up pages. It costs next to nothing to call.
void follow_heap();

// For when a model has been parsed: has an idle core fault in the memory that converting it is likely to
// take.
void warm_heap();

// In bytes. Small blocks stay in it when they are freed.
int64_t heap_in_use();

}  // namespace omforge
