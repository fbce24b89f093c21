#include "driver/job/progress_bar.h"

#include <fmt/core.h>

#include "support/held_signals.h"
#include "support/log.h"

namespace omforge {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view clear_line = "\r\x1b[K";

// A stage that does not count its steps gets a mark that moves.
std::string bar(const progress::State& state, int64_t tick) {
  constexpr int64_t width = 30;
  std::string cells(width, ' ');
  if (state.total > 0)
    std::fill_n(cells.begin(), width * std::min(state.done, state.total) / state.total, '#');
  else
    cells[tick % width] = '#';
  return cells;
}

}  // namespace

ProgressBar::ProgressBar(Show terminal)
    : terminal_(std::move(terminal)), thread_([this](const std::stop_token& stop) { draw(stop); }) {}

ProgressBar::~ProgressBar() {
  thread_.request_stop();
  thread_.join();
  erase();
}

void ProgressBar::show(std::string_view text) {
  const std::lock_guard lock(mutex_);
  erase();
  terminal_(text);
  if (!text.empty()) in_line_ = !text.ends_with('\n');
}

void ProgressBar::draw(const std::stop_token& stop) {
  const HeldSignals held;
  const auto start = std::chrono::steady_clock::now();
  std::condition_variable_any never;
  std::unique_lock lock(mutex_);
  for (int64_t tick = 0;; ++tick) {
    const auto age = 1s + tick * 100ms;
    if (never.wait_until(lock, stop, start + age, [&] { return stop.stop_requested(); })) return;
    if (in_line_ || log::enabled(log::Level::info)) continue;
    const progress::State state = progress::now();
    terminal_(fmt::format("{}[{}] {}, {} s", clear_line, bar(state, tick), state.stage, age / 1s));
    drawn_ = true;
  }
}

void ProgressBar::erase() {
  if (drawn_) terminal_(clear_line);
  drawn_ = false;
}

}  // namespace omforge
