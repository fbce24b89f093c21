#include "support/workers.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "support/error.h"
#include "support/heap.h"
#include "support/process.h"

namespace omforge {
namespace {

void check(bool succeeded) {
  if (succeeded) return;
  throw Error(Code::internal, fmt::format("cannot run a worker: {}", std::strerror(errno)),
              "give a smaller --jobs");
}

bool receive(const Descriptor& socket, void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t got = read(socket.get(), static_cast<char*>(data) + done, size - done);
    if (got <= 0) return false;
    done += got;
  }
  return true;
}

// What comes before each answer.
struct Envelope {
  size_t size = 0;
  size_t is_last = 0;
};

// After a large task the free memory is in scattered pieces, and the next would be slower in those than in
// a new process.
constexpr int64_t most_reused_heap = 16 << 20;

[[noreturn]] void serve(const Descriptor& socket, const Workers::Work& work) noexcept try {
  const int64_t inherited = heap_in_use();
  Envelope envelope;
  for (size_t task = 0; envelope.is_last == 0 && receive(socket, &task, sizeof task);) {
    const std::string answer = work(task);
    envelope = {answer.size(), heap_in_use() - inherited > most_reused_heap};
    if (!socket.write_all(std::string(reinterpret_cast<const char*>(&envelope), sizeof envelope) + answer))
      break;
  }
  std::_Exit(0);
} catch (const Interrupted& interrupted) {
  std::raise(interrupted.signal);
  std::abort();
}

// Gives the signal that ended it, if one did.
int reap(pid_t id) {
  int status = 0;
  return waitpid(id, &status, 0) == id && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

}  // namespace

Workers::~Workers() {
  for (const Worker& worker : workers_) {
    if (worker.task) kill(worker.id, SIGTERM);
    if (worker.socket.valid()) shutdown(worker.socket.get(), SHUT_WR);
  }
  for (const Worker& worker : workers_) {
    if (worker.socket.valid()) reap(worker.id);
  }
}

void Workers::launch(Worker& worker) {
  std::signal(SIGCHLD, SIG_DFL);  // if our parent left it ignored, the cause of a death would be lost
  int ends[2];
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  worker.id = fork();
  check(worker.id >= 0);
  if (worker.id > 0) {
    worker.socket = std::move(ours);
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  std::signal(SIGBUS, SIG_DFL);  // the verdict is the parent's to give
  close(ours.release());
  for (Worker& other : workers_) other.socket = Descriptor();
  serve(theirs, work_);
}

bool Workers::has_room() const {
  return std::ranges::any_of(workers_, [](const Worker& worker) { return !worker.task; });
}

void Workers::start(size_t task) {
  Worker& worker = *std::ranges::find_if(workers_, [](const Worker& other) { return !other.task; });
  if (!worker.socket.valid()) launch(worker);
  worker.task = task;
  send(worker.socket.get(), &task, sizeof task, MSG_NOSIGNAL);  // if it has died, its answer will say so
}

Workers::Answer Workers::next_answer() {
  std::vector<pollfd> sockets;
  sockets.reserve(workers_.size());
  for (const Worker& worker : workers_)
    sockets.push_back({.fd = worker.task ? worker.socket.get() : -1, .events = POLLIN});
  while (poll(sockets.data(), sockets.size(), -1) < 0) check(errno == EINTR);
  const auto ready = std::ranges::find_if(sockets, [](const pollfd& socket) { return socket.revents != 0; });
  Worker& worker = workers_[ready - sockets.begin()];

  Answer answer{.task = *std::exchange(worker.task, std::nullopt)};
  Envelope envelope;
  if (receive(worker.socket, &envelope, sizeof envelope)) {
    std::string bytes(envelope.size, '\0');
    if (receive(worker.socket, bytes.data(), bytes.size())) answer.bytes = std::move(bytes);
  }
  if (!answer.bytes || envelope.is_last != 0) {
    worker.socket = Descriptor();
    answer.signal = reap(worker.id);
  }
  return answer;
}

}  // namespace omforge
