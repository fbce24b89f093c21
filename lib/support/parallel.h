// Work shared between the processors that this process may use.
#pragma once

#include <cstdint>
#include <functional>

namespace omforge {

int processor_count();
int worker_count();

// From now on, this thread's work is shared between at most so many threads, and at least one.
void limit_workers(int most);

// Calls work(index, worker) for each index below `count`, in rising order of start. No two calls with one
// `worker`, which is below worker_count(), overlap. An exception stops the rest, and that of the lowest index
// is thrown again. While the workers are busy, a second caller does its work alone.
void parallel_for(int64_t count, const std::function<void(int64_t index, int worker)>& work);

// Gives an idle core a chore that only saves later work, and so may never be done. `step` is called until it
// returns false or throws. It should be short, since parallel_for() gets that core only between steps.
void in_background(std::function<bool()> step);

}  // namespace omforge
