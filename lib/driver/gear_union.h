// Each gear is studied apart, and what any of them finds holds for the file.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

namespace omforge {

// Appends the items whose names `all` does not have yet.
template <class Item, class Name = std::identity>
void add_missing(std::vector<Item>& all, const std::vector<Item>& more, Name name = {}) {
  std::set<std::string> seen;
  for (const Item& item : all) seen.insert(std::invoke(name, item));
  for (const Item& item : more) {
    if (seen.insert(std::invoke(name, item)).second) all.push_back(item);
  }
}

}  // namespace omforge
