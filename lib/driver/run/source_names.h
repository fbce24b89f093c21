// From the nodes of a loaded file back to those of its model.
#pragma once

#include <unordered_map>

#include "om/load.h"

namespace omforge {

// The source nodes that the nodes of one of our files were made from. The file's own names are unique, and
// tell the gears apart.
class SourceNames {
 public:
  explicit SourceNames(const om::LoadedModel& model);

  const std::string& operator()(const Node& node) const { return names_.at(&node); }

  // Whether it is the last of the nodes that its source node became, on some path. The others give values
  // that the source may not have.
  bool ends_source_node(const Node& node) const;

 private:
  void add(const Graph& graph);

  std::unordered_map<const Node*, std::string> names_;
};

}  // namespace omforge
