#include "om/timeline.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "om/queries.h"

namespace omforge::om {
namespace {

// Further streams are folded onto these. That bounds the work, and can hide a race but never invent one.
constexpr size_t most_streams = 64;

}  // namespace

void Moment::include(size_t stream, int step) {
  if (finished_.size() <= stream) finished_.resize(stream + 1);
  finished_[stream] = std::max(finished_[stream], step + 1);
}

void Moment::include(const Moment& other) {
  for (size_t stream = 0; stream < other.finished_.size(); ++stream)
    include(stream, other.finished_[stream] - 1);
}

bool Moment::no_later_than(const Moment& other) const {
  for (size_t stream = 0; stream < finished_.size(); ++stream) {
    if (finished_[stream] > (stream < other.finished_.size() ? other.finished_[stream] : 0)) return false;
  }
  return true;
}

// An op follows the one before it in its stream, the sources of its edges, and the sender of its event.
Timeline::Timeline(const LinkedGraph& graph) {
  std::array<Moment, most_streams> streams;
  std::unordered_map<int64_t, Moment> events;
  for (const auto& [op, inputs, controls] : graph.ops) {
    const int step = static_cast<int>(starts_.size());
    const size_t stream = std::max<int64_t>(op.stream_id(), 0) % most_streams;
    const int64_t event = attr(op.attr(), "event_id").i();

    // Inputs and constants run on no stream, so an edge from one orders nothing.
    const bool runs = !is_input(op) && op.type() != "Const";
    Moment outside;
    Moment& now = runs ? streams[stream] : outside;
    for (const LinkedOp::Input& input : inputs) now.include(ends_[input.producer]);
    for (const int control : controls) {
      if (control < step) now.include(ends_[control]);
    }
    if (op.type() == "Recv") now.include(events[event]);
    starts_.push_back(now);
    if (runs) now.include(stream, step);
    ends_.push_back(now);
    if (op.type() == "Send") events[event] = now;
  }
}

}  // namespace omforge::om
