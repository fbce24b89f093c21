#include <sys/wait.h>

#include <atomic>
#include <catch2/catch.hpp>
#include <csignal>
#include <future>
#include <thread>

#include "support/error.h"
#include "support/mapped_file.h"
#include "support/output_file.h"
#include "support/parallel.h"
#include "support/spare_file.h"
#include "support/text.h"
#include "test_support.h"

namespace omforge {
namespace {

TEST_CASE("an output appears only when it is committed") {
  const ScratchFolder folder;
  const auto path = folder.path() / "new" / "file";
  write_file(path, "old");
  {
    const OutputFile abandoned(path, 3);
    abandoned.write(0, "bad");
  }
  CHECK(MappedFile::open(path)->bytes() == "old");
  write_file(path, "newer");
  CHECK(MappedFile::open(path)->bytes() == "newer");
  CHECK(std::distance(std::filesystem::directory_iterator(path.parent_path()), {}) == 1);
}

TEST_CASE("a changed file concerns only the thread that it was mapped for") {
  const ScratchFolder folder;
  const auto model_path = folder.path() / "model", weights_path = folder.path() / "weights";
  write_file(model_path, "graph");
  write_file(weights_path, "numbers");
  const auto elsewhere = [](auto work) { return std::async(std::launch::async, work).get(); };
  const auto model = MappedFile::open(model_path);
  const auto weights = elsewhere([&] { return MappedFile::open(weights_path); });
  std::filesystem::resize_file(weights_path, 100);
  CHECK_NOTHROW(MappedFile::require_unchanged());

  elsewhere([&] { weights->watch_with(*model); });
  CHECK(MappedFile::find_changed() == weights_path);
  CHECK(!elsewhere(MappedFile::find_changed));
}

TEST_CASE("an output in a spare file has its own size and bytes, whatever was expected") {
  const ScratchFolder folder;
  const auto path = folder.path() / "file";
  constexpr int64_t expected = 2 << 20;
  for (const int64_t size : {int64_t{5}, expected, 2 * expected + 1}) {
    SpareFile spare(path);
    spare.expect(expected);
    if (worker_count() > 1) {  // chores are done in order
      const auto filled = std::make_shared<std::promise<void>>();
      const std::future<void> done = filled->get_future();
      in_background([filled] {
        filled->set_value();
        return false;
      });
      done.wait();
    }
    Descriptor taken = spare.take();
    CHECK(taken.valid() == (worker_count() > 1));
    const std::string bytes(size, 'x');
    OutputFile file(path, size, std::move(taken));
    file.write(0, bytes);
    file.commit();
    CHECK((MappedFile::open(path)->bytes() == bytes));
    CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
  }
}

TEST_CASE("an updated file has the new bytes and a new date") {
  const ScratchFolder folder;
  const auto path = folder.path() / "file";
  update_file(path, "first");
  for (const std::string_view bytes : {"first", "other", "longer", ""}) {
    const auto long_ago = std::filesystem::last_write_time(path) - std::chrono::hours(1);
    std::filesystem::last_write_time(path, long_ago);
    update_file(path, bytes);
    CHECK(MappedFile::open(path)->bytes() == bytes);
    CHECK(std::filesystem::last_write_time(path) > long_ago);
  }
}

TEST_CASE("parallel work does each index once, may nest, and passes on a failure") {
  std::vector<std::atomic<int>> visits(400);
  parallel_for(20, [&](int64_t i, int) { parallel_for(20, [&](int64_t j, int) { ++visits[i * 20 + j]; }); });
  CHECK(std::ranges::all_of(visits, [](const std::atomic<int>& count) { return count == 1; }));
  CHECK_THROWS_WITH(parallel_for(100, [](int64_t i, int) { require(i != 57, "at {}", i); }), "at 57");
  const auto fail_slowly_at_first = [](int64_t i, int) {
    if (i == 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    require(false, "at {}", i);
  };
  CHECK_THROWS_WITH(parallel_for(100, fail_slowly_at_first), "at 0");
}

// Whether an idle core does a chore, and finds that this holds there.
bool holds_in_background(bool (*condition)()) {
  const auto answer = std::make_shared<std::promise<bool>>();
  std::future<bool> found = answer->get_future();
  in_background([=] {
    answer->set_value(condition());
    return false;
  });
  return found.wait_for(std::chrono::seconds(20)) == std::future_status::ready && found.get();
}

TEST_CASE("one thread's limit of workers is not another's") {
  const int before = worker_count();
  int limited = 0;
  std::atomic<int> highest = 0;
  parallel_for(100, [](int64_t, int) {});  // the pool has its threads now
  std::thread([&] {
    limit_workers(1);
    limited = worker_count();
    parallel_for(1000, [&](int64_t, int worker) {
      highest |= worker;
      std::this_thread::yield();
    });
  }).join();
  CHECK(limited == 1);
  CHECK(highest == 0);
  CHECK(worker_count() == before);
}

TEST_CASE("workers leave Ctrl-C to the thread that names the output, and take their own faults") {
  if (worker_count() == 1) return;
  CHECK(holds_in_background([] {
    sigset_t held;
    pthread_sigmask(SIG_BLOCK, nullptr, &held);
    return sigismember(&held, SIGINT) == 1 && sigismember(&held, SIGBUS) == 0;
  }));
}

#ifndef __SANITIZE_THREAD__  // which allows no threads after a fork
TEST_CASE("a forked child has workers of its own") {
  if (worker_count() == 1) return;
  const auto always = [] { return true; };
  REQUIRE(holds_in_background(always));
  const pid_t child = fork();
  if (child == 0) std::_Exit(holds_in_background(always) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}
#endif

TEST_CASE("names stay text in a terminal and in a shell") {
  CHECK(printable("a\x1b[2J\n\xc2\x9b输入") == "a\\x1b[2J\\x0a\\u009b输入");
  CHECK(shell_word("--input_shape=x:1,3") == "--input_shape=x:1,3");
  CHECK(shell_word("it's $(x);") == R"('it'\''s $(x);')");
}

TEST_CASE("a near word is suggested, and a far one is not") {
  CHECK(nearest("ouptut", {"model", "output"}) == "output");
  CHECK(nearest("banana", {"model", "output"}).empty());
}

}  // namespace
}  // namespace omforge
