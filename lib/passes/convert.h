// Bringing values into the type or layout that a node needs. Shared by the passes that choose those.
#pragma once

#include <map>

#include "ir/graph.h"

namespace omforge {

// Each conversion is made once, however many nodes need it, and a constant's costs nothing: it joins the
// recipe.
class Converter {
 public:
  explicit Converter(Graph& graph) : graph_(graph) {}

  // Each changes one input of a node, if it has to.
  void to_dtype(Node& node, size_t slot, DType dtype);
  void to_layout(Node& node, size_t slot, const Layout& layout);

  // Whether to_layout() would add no node.
  bool has_layout(const Value& value, const Layout& layout) const;
  // The blocked layout that a value has or has been brought into, if any.
  std::optional<Layout> blocked_layout(const Value& value) const;

 private:
  std::span<Value* const> versions(const Value& value) const;
  void convert(Node& node, size_t slot, const Type& type);
  Value* make(Value* value, const Type& type, Node& before);

  Graph& graph_;
  std::map<size_t, Values> versions_;  // by the original's id
  int64_t count_ = 0;
};

}  // namespace omforge
