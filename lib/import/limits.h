// Bounds that every reader keeps to, so that a small file cannot make it recurse or unfold without end.
#pragma once

#include "support/error.h"

namespace omforge {

inline constexpr int most_nesting = 64;  // of subgraphs, calls and messages, which are followed by recursion

// Counts the nodes that functions, loops and sequences unfold into.
class Unfolding {
 public:
  void count(int64_t nodes) {
    constexpr int64_t most = 1 << 21;
    total_ += nodes;
    support(total_ <= most, "the model's functions, loops and sequences unfold into more than {} nodes",
            most);
  }

 private:
  int64_t total_ = 0;
};

}  // namespace omforge
