// How a file describes tensors: to the runtime by descriptors, and to applications by records of the ports.
#pragma once

#include <unordered_map>

#include "ir/graph.h"
#include "om/records.h"

namespace omforge::om {

// Encoded TensorDescriptors. A graph has few types, so each is encoded once.
class Descriptors {
 public:
  explicit Descriptors(bool with_sizes) : with_sizes_(with_sizes) {}

  std::string_view of(const Type& type, Format origin, bool in_tail = false);
  static std::string_view of_absent_input();

 private:
  struct Encoded {
    Type type;
    Format origin;
    bool in_tail;
    std::string bytes;
  };

  std::string encode(const Type& type, Format origin, bool in_tail) const;

  bool with_sizes_;
  std::unordered_multimap<size_t, Encoded> by_hash_;
};

// The vendor's name for the order of a value's dims.
Format origin_of(const Value& value, Format input_format);

// The bytes that an application's buffer needs for any size, or 0 if there is no limit.
int64_t buffer_size(const Type& type);

bool holds_aipp_settings(const Node& node);

// Without gears.
Interface interface_of_graph(const Graph& graph, Format input_format);

template <class T>
const T* note(const Node& node, std::string_view key) {
  const auto found = node.notes.find(key);
  return found != node.notes.end() ? &std::get<T>(found->second) : nullptr;
}

}  // namespace omforge::om
