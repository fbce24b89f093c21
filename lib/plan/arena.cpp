#include "plan/arena.h"

#include <algorithm>
#include <numeric>

#include "core/base.h"

namespace omforge {
namespace {

template <class Key>
std::vector<size_t> indices_by(size_t count, const Key& key) {
  std::vector<size_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::stable_sort(indices, {}, key);
  return indices;
}

// Finds the buffers whose lives meet a given one's: a search tree by first step, laid over a sorted array.
class Lifetimes {
 public:
  explicit Lifetimes(std::span<const Buffer> buffers)
      : buffers_(buffers),
        order_(indices_by(buffers.size(), [&](size_t i) { return buffers[i].first; })),
        latest_(buffers.size()) {
    measure(0, order_.size());
  }

  void meeting(const Buffer& buffer, Callback<size_t> visit) const {
    search(0, order_.size(), buffer, visit);
  }

 private:
  int64_t measure(size_t begin, size_t end) {
    if (begin == end) return -1;
    const size_t root = std::midpoint(begin, end - 1);
    return latest_[root] =
               std::max({buffers_[order_[root]].last, measure(begin, root), measure(root + 1, end)});
  }

  void search(size_t begin, size_t end, const Buffer& buffer, Callback<size_t> visit) const {
    if (begin == end) return;
    const size_t root = std::midpoint(begin, end - 1);
    if (latest_[root] < buffer.first) return;
    search(begin, root, buffer, visit);
    const Buffer& other = buffers_[order_[root]];
    if (other.first > buffer.last) return;
    if (other.last >= buffer.first) visit(order_[root]);
    search(root + 1, end, buffer, visit);
  }

  std::span<const Buffer> buffers_;
  std::vector<size_t> order_;
  std::vector<int64_t> latest_;  // the last step of any buffer in the subtree
};

int64_t tightest_gap(std::vector<Range>& taken, int64_t size) {
  std::ranges::sort(taken, {}, &Range::begin);
  Range best{-1, INT64_MAX - 1};
  int64_t free_from = 0;
  for (const Range& range : taken) {
    const Range gap{free_from, range.begin};
    if (gap.size() >= size && gap.size() < best.size()) best = gap;
    free_from = std::max(free_from, range.end);
  }
  return best.begin >= 0 ? best.begin : free_from;
}

}  // namespace

Arena pack(std::span<const Buffer> buffers) {
  const Lifetimes lifetimes(buffers);
  Arena arena{std::vector<int64_t>(buffers.size(), -1)};
  std::vector<Range> taken;
  for (const size_t index : indices_by(buffers.size(), [&](size_t i) { return -buffers[i].size; })) {
    taken.clear();
    lifetimes.meeting(buffers[index], [&](size_t other) {
      const int64_t offset = arena.offsets[other];
      if (offset >= 0) taken.push_back({offset, offset + buffers[other].size});
    });
    arena.offsets[index] = tightest_gap(taken, buffers[index].size);
    arena.size = std::max(arena.size, arena.offsets[index] + buffers[index].size);
  }
  return arena;
}

int64_t live_bytes_bound(std::span<const Buffer> buffers) {
  std::vector<int64_t> change(1);
  for (const Buffer& buffer : buffers) {
    change.resize(std::max<size_t>(change.size(), buffer.last + 2));
    change[buffer.first] += buffer.size;
    change[buffer.last + 1] -= buffer.size;
  }
  std::partial_sum(change.begin(), change.end(), change.begin());
  return std::ranges::max(change);
}

}  // namespace omforge
