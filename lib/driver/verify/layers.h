// Comparing two runs layer by layer: the source model's, and that of a file made from it.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "driver/run/source_names.h"
#include "driver/verify/closeness.h"
#include "exec/observer.h"

namespace omforge {

// A file's model, with the source nodes that its own were made from.
struct NamedModel {
  explicit NamedModel(om::LoadedModel model) : loaded(std::move(model)), source_name(loaded) {}

  const om::LoadedModel loaded;
  const SourceNames source_name;
};

// What each value of a graph held in one run.
class Trace {
 public:
  void record(const Step& step);

  const std::vector<const Value*>& values() const { return order_; }  // as they were first computed
  const Sketch* find(const Value* value) const;                       // null if it never was

 private:
  std::vector<const Value*> order_;
  std::unordered_map<const Value*, Sketch> sketches_;
};

// A value of the file, and the source's value that it stands for.
struct Layer {
  const Value* value;
  const Value* source;
  double error;
};

class Layers {
 public:
  // Names narrow the search and the numbers decide it, since a node that absorbed others bears one of their
  // names but gives the result of the last. Values that the compiler made up have no layer.
  Layers(const Trace& source, const NamedModel& model, const Trace& file, double limit);

  const std::vector<Layer>& all() const { return layers_; }
  const Layer* find(const Value* value) const;
  const std::string& source_name(const Node& node) const { return names_(node); }

  // The first layer over the limit from which errors lead on to one of these outputs. If there is none,
  // the last layer before the first output.
  const Layer* first_departure(std::vector<const Value*> outputs) const;

  // The source nodes that a layer computes, in their order, but for its own namesake.
  Strings absorbed_by(const Layer& layer) const;

 private:
  std::vector<const Value*> candidates_for(const Node& node) const;
  const Layer* nearest_layer(const Value* value) const;  // looking back through conversions
  bool vanished(const Node& source_node) const;

  const Trace& source_;
  const om::LoadedModel& model_;
  const SourceNames& names_;
  double limit_;
  std::unordered_multimap<std::string_view, const Value*> source_values_;  // by their nodes' names
  std::unordered_set<std::string_view> kept_names_;                        // that the file's nodes have too
  std::vector<Layer> layers_;
  std::unordered_map<const Value*, size_t> places_;
};

}  // namespace omforge
