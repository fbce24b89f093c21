#include "import/spent_constants.h"

namespace omforge {

void SpentConstants::expect(const Value* value, int64_t readers) {
  if (value == nullptr) return;
  if (value->id >= readers_.size()) readers_.resize(2 * value->id + 1);
  readers_[value->id] += readers;
}

void SpentConstants::release(Value* value) {
  if (value == nullptr) return;
  expect(value, -1);
  if (is_spent(*value->producer)) graph_.erase(*value->producer);
}

void SpentConstants::sweep(size_t value_count) {
  for (auto after = graph_.end(); after != graph_.begin() && std::prev(after)->serial >= value_count;) {
    if (Node& node = *std::prev(after); is_spent(node))
      graph_.erase(node);
    else
      --after;
  }
}

bool SpentConstants::is_spent(const Node& node) const {
  if (!node.weight) return false;
  const Value& value = *node.output();
  return value.uses.empty() && (value.id >= readers_.size() || readers_[value.id] == 0);
}

}  // namespace omforge
