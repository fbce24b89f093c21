// Walking a graph or a function backwards from its results, so that what they do not need is never looked at.
#pragma once

#include <unordered_set>

#include "import/tensorflow/frames.h"
#include "import/tensorflow/target.h"

namespace omforge::tensorflow {

inline constexpr std::string_view how_to_freeze =
    "restore the checkpoint in a session, and save what "
    "tf.compat.v1.graph_util.convert_variables_to_constants("
    "session, session.graph_def, OUTPUT_NAMES) returns";

bool gives_complex(const NodeDef& node);

// What the scopes of one conversion share.
struct Context {
  const Model& model;
  Strings warnings;
  Unfolding unfolded;
  std::map<const Body*, std::unordered_set<const NodeDef*>> joined_arrays;  // see list.cpp
};

class Scope {
 public:
  // For the model's graph.
  Scope(Context& context, Target& target, std::span<const Edge> results);
  // For a branch or one round of a version 1 loop, which sees what this scope has imported.
  Scope region(Target& target);

  Context& context() const { return context_; }
  const Body& body() const { return body_; }
  Target& target() const { return target_; }
  Frames& frames() const { return *frames_; }
  std::string name_of(const NodeDef& node) const { return prefix_ + std::string(node.name); }

  // Gives a tensor its value, in place of the node that computes it.
  void bind(Edge edge, Value* value);
  bool imported_here(Edge edge) const;

  // Imports what the results need. run() also gives them.
  void import_all(std::span<const Edge> results);
  Values run(std::span<const Edge> results);
  // Likewise for one of the model's functions, whose nodes are named after the caller.
  Values call(Bytes function, const std::string& caller, Target& target, const Values& arguments);

  // Of nodes that have been imported.
  Value* value(Edge edge);
  Values values(std::span<const Edge> edges);
  const Values& outputs(int32_t node) const { return known_.at(node).outputs; }

 private:
  struct Known {
    Values outputs;
    bool bound = false;
  };

  Scope(Context& context, const Body& body, Target& target, std::shared_ptr<Frames> frames, int depth);

  bool has(int32_t node) const;
  std::vector<Edge> needs(int32_t node);
  void import(int32_t node);
  [[noreturn]] void refuse_unknown(std::span<const Edge> results) const;

  Context& context_;
  const Body& body_;
  Target& target_;
  std::shared_ptr<Frames> frames_;
  int depth_;
  std::string prefix_;
  Scope* outer_ = nullptr;  // of a region
  std::unordered_map<int32_t, Known> known_;
};

}  // namespace omforge::tensorflow
