// Putting off Ctrl-C and the like, for steps that must not be left half done.
#pragma once

#include <csignal>
#include <initializer_list>

namespace omforge {

// While one exists, this thread does not take the signals that ask a process to end. Any other thread would,
// so each that omforge starts has one for as long as it lives.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) sigaddset(&held, signal);
    pthread_sigmask(SIG_BLOCK, &held, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace omforge
