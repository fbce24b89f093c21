// A line on a terminal that shows what a long run is doing.
#pragma once

#include <condition_variable>
#include <functional>
#include <string_view>
#include <thread>

namespace omforge {

// It appears after a second, so most runs never show it, and it leaves no trace.
class ProgressBar {
 public:
  using Show = std::function<void(std::string_view)>;

  explicit ProgressBar(Show terminal);
  ~ProgressBar();

  // Other text for the same terminal. The bar makes way, and stays away while a line is unfinished
  // or the log tells of the stages.
  void show(std::string_view text);

 private:
  void draw(const std::stop_token& stop);
  void erase();

  Show terminal_;
  std::mutex mutex_;
  bool drawn_ = false;
  bool in_line_ = false;
  std::jthread thread_;  // last, so that it starts after the rest
};

}  // namespace omforge
