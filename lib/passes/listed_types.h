// Finding a node in a set or map of operator types that the user wrote.
#pragma once

#include "ir/graph.h"

namespace omforge {

// Users name a type as their model or the vendor's parser has it: without the D that says that its constant
// inputs have become attributes, and often without its version.
template <class List>
auto entry_for(const Node& node, const List& list) {
  if (list.empty()) return list.end();
  std::string_view type = node.op->name;
  auto entry = list.find(type);
  if (entry == list.end() && type == "Square") return list.find("Pow");
  for (const std::string_view suffix : {"D", "V2", "V3"}) {
    if (entry != list.end() || !type.ends_with(suffix)) continue;
    type.remove_suffix(suffix.size());
    entry = list.find(type);
  }
  return entry;
}

}  // namespace omforge
