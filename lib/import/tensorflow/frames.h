// Finding the branches and loops of TensorFlow 1, which are only implied by a graph's Switch, Merge, Enter
// and Exit nodes. Walking backwards, they are brackets: a Merge closes what a Switch opened, and an Exit what
// an Enter did.
#pragma once

#include <functional>
#include <map>
#include <unordered_set>

#include "import/limits.h"
#include "import/tensorflow/wire.h"

namespace omforge::tensorflow {

// The nodes that the results depend on, in the file's order, up to and without those at which to stop.
std::vector<int32_t> ancestors(const Body& body, std::span<const Edge> results,
                               const std::function<bool(int32_t)>& stops);

class Frames {
 public:
  struct Merge {
    Edge condition;
    Edge sides[2];  // if it holds, and if not
  };

  // The Merge nodes of one tf.cond.
  struct Choice {
    std::vector<int32_t> merges;
    std::vector<Edge> inputs;  // from outside, the condition first
  };

  struct Loop {
    Edge condition;
    std::vector<int32_t> merges;  // which hold what is carried from round to round
    std::vector<Edge> first, next;
    std::vector<std::pair<int32_t, size_t>> exits;  // with their places among the merges
    std::vector<Edge> inputs;                       // from outside
  };

  // Only what the results need counts.
  Frames(const Body& body, std::span<const Edge> results)
      : body_(body), results_(results.begin(), results.end()) {}

  const Merge& merge(int32_t node);
  const Choice& choice(int32_t merge);
  const Loop& loop(int32_t exit);

 private:
  // What lies between some tensors and the brackets that enclose them.
  struct Interior {
    std::vector<Edge> gates;  // Switch or Enter
    std::vector<int32_t> carried;
  };

  Edge input_of(int32_t node, size_t slot) const;
  bool carries(int32_t node) const;
  Edge condition_of(int32_t gate) const;
  bool is_gate(int32_t node) const;
  std::span<const Edge> sources(int32_t node, std::unordered_set<int32_t>& seen);
  Interior interior(std::vector<Edge> tensors);
  std::optional<Edge> switch_before(Edge tensor, bool with_controls);
  void add_inputs(const Interior& interior, std::vector<Edge>& inputs) const;
  void group_nodes();

  const Body& body_;
  std::vector<Edge> results_;
  int depth_ = 0;
  bool grouped_ = false;
  std::map<Bytes, std::vector<int32_t>> merges_by_folder_;
  std::map<Edge, std::vector<int32_t>> exits_by_condition_;
  std::unordered_map<int32_t, Edge> switches_;  // that switch_before() has found, by the nodes on its way
  std::map<int32_t, Merge> merges_;
  std::map<int32_t, std::shared_ptr<Choice>> choices_;
  std::map<Edge, Loop> loops_;
};

}  // namespace omforge::tensorflow
