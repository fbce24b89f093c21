#include "support/parallel.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "support/held_signals.h"

namespace omforge {
namespace {

// Each costs a buffer and time to start, while writes to one file take turns anyway.
constexpr int most_workers = 32;
// Each thread has its own, so that one caller of the library cannot change it under another's buffers.
constinit thread_local int worker_limit = most_workers;

struct Job {
  int64_t count;
  const std::function<void(int64_t, int)>& work;
  int workers = worker_count();
  std::atomic<int64_t> next = 0;
  std::atomic<int> helpers = 0;  // pool threads inside the job; changed under the pool's mutex
  std::mutex error_mutex{};
  std::exception_ptr error = nullptr;
  int64_t failed_index = count;

  // Indices are taken in order, so all those below one that fails have been begun.
  void take_part(int worker) {
    int64_t index = 0;
    try {
      while ((index = next++) < count) work(index, worker);
    } catch (...) {
      next = count;
      const std::lock_guard lock(error_mutex);
      if (index >= failed_index) return;
      failed_index = index;
      error = std::current_exception();
    }
  }
};

// Waking a core that has gone to sleep takes a tenth of a millisecond, and most waits here are shorter.
template <class Condition>
void spin_until(const Condition& holds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (!holds() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

// The system tends to queue a new thread behind its maker, and moves it to an idle core only after some
// milliseconds, which is as long as most conversions take.
void launch(std::thread thread) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cpu_set_t others = allowed;
    CPU_CLR(sched_getcpu(), &others);
    pthread_setaffinity_np(thread.native_handle(), sizeof others, &others);
    pthread_setaffinity_np(thread.native_handle(), sizeof allowed, &allowed);
  }
  thread.detach();
}

// Threads start only when there is work for them, and live as long as the process.
class Pool {
 public:
  void run(Job& job) {
    const bool shared = job.count > 1 && offer(job);
    job.take_part(0);
    if (!shared) return;
    spin_until([&] { return job.helpers == 0; });
    std::unique_lock lock(mutex_);
    job_ = nullptr;
    finished_.wait(lock, [&] { return job.helpers == 0; });
  }

  void add_chore(std::function<bool()> step) {
    if (worker_count() == 1) return;
    const std::lock_guard lock(mutex_);
    grow(2);
    if (threads_ > 1) chores_.push_back(std::move(step));
    offered_.notify_all();
  }

 private:
  void grow(int64_t wanted) {
    try {
      for (; threads_ < std::min<int64_t>(wanted, worker_count()); ++threads_)
        launch(std::thread([this, worker = threads_] { serve(worker); }));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): at any limit, fewer will do
    }
  }

  bool offer(Job& job) {
    const std::lock_guard lock(mutex_);
    if (job_ != nullptr) return false;
    job_ = &job;
    ++jobs_offered_;
    grow(job.count);
    offered_.notify_all();
    return true;
  }

  [[noreturn]] void serve(int worker) {
    const HeldSignals held;
    std::unique_lock lock(mutex_);
    for (int64_t served = 0;;) {
      const auto has_job = [&] { return job_ != nullptr && jobs_offered_ != served; };
      offered_.wait(lock, [&] { return has_job() || (worker == 1 && !chores_.empty()); });
      if (!has_job()) {
        do_chore(lock);
        continue;
      }
      served = jobs_offered_;
      Job& job = *job_;
      if (worker >= job.workers) continue;
      worker_limit = job.workers;
      ++job.helpers;
      lock.unlock();
      job.take_part(worker);
      lock.lock();
      --job.helpers;
      finished_.notify_all();
      if (!chores_.empty()) continue;
      lock.unlock();
      spin_until([&] { return jobs_offered_ != served; });
      lock.lock();
    }
  }

  static bool take(const std::function<bool()>& step) try { return step(); } catch (const std::exception&) {
    return false;  // whoever needs the work will meet the fault again
  }

  void do_chore(std::unique_lock<std::mutex>& lock) {
    const std::function<bool()>& step = chores_.front();
    lock.unlock();
    const bool goes_on = take(step);
    lock.lock();
    if (!goes_on) chores_.pop_front();
  }

  std::mutex mutex_;
  std::list<std::function<bool()>> chores_;
  std::condition_variable offered_;
  std::condition_variable finished_;
  Job* job_ = nullptr;
  std::atomic<int64_t> jobs_offered_ = 0;
  int threads_ = 1;  // the caller counts
};

Pool& pool() {
  // Never destroyed, since its threads are never joined. A forked child has none of them, and one may have
  // held the mutex, so it starts afresh.
  static Pool* only = [] {
    pthread_atfork(nullptr, nullptr, [] { only = new Pool; });
    return new Pool;
  }();
  return *only;
}

}  // namespace

int processor_count() {
  static const int count = [] {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  }();
  return count;
}

int worker_count() { return std::min(processor_count(), worker_limit); }

void limit_workers(int most) { worker_limit = std::clamp(most, 1, most_workers); }

void parallel_for(int64_t count, const std::function<void(int64_t, int)>& work) {
  Job job{.count = count, .work = work};
  pool().run(job);
  if (job.error) std::rethrow_exception(job.error);
}

void in_background(std::function<bool()> step) { pool().add_chore(std::move(step)); }

}  // namespace omforge
