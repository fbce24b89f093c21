// Which ops of a graph are sure to have finished when another starts, given that streams run side by side.
#pragma once

#include <vector>

#include "om/check_stages.h"

namespace omforge::om {

// A vector clock: for each stream, the count of steps within which its ops have all finished.
class Moment {
 public:
  void include(size_t stream, int step);
  void include(const Moment& other);

  // Whether all that has finished at this moment has finished at the other.
  bool no_later_than(const Moment& other) const;

 private:
  std::vector<int> finished_;
};

class Timeline {
 public:
  explicit Timeline(const LinkedGraph& graph);

  const Moment& start(int step) const { return starts_[step]; }
  const Moment& end(int step) const { return ends_[step]; }

 private:
  std::vector<Moment> starts_;
  std::vector<Moment> ends_;
};

}  // namespace omforge::om
