// Holds parallel_for() to its promises with plain variables, on which TSan sees any that it breaks.
#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/parallel.h"

using namespace omforge;

namespace {

// 0 + 1 + ... + (count - 1), with a total for each worker.
int64_t sum_below(int64_t count) {
  std::vector<int64_t> totals(worker_count());
  parallel_for(count, [&](int64_t index, int worker) {
    totals[worker] += index;
    std::this_thread::yield();
  });
  return std::reduce(totals.begin(), totals.end());
}

int64_t round_of_work() {
  std::vector<int64_t> sums(8);
  parallel_for(std::ssize(sums), [&](int64_t index, int) { sums[index] = sum_below(index + 1); });
  try {
    parallel_for(20, [](int64_t, int) { throw std::runtime_error("one of many"); });
  } catch (const std::runtime_error&) {
    return sum_below(10) + std::reduce(sums.begin(), sums.end());
  }
  return 0;
}

}  // namespace

int main() {
  const auto work = [](int64_t& total) {
    for (int round = 0; round < 100; ++round) total += round_of_work();
  };
  int64_t ours = 0, theirs = 0;
  std::thread other(work, std::ref(theirs));
  work(ours);
  other.join();
  std::printf("%ld %ld\n", ours, theirs);
}
