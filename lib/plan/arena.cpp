#include "plan/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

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

Arena pack_by_size(std::span<const Buffer> buffers) {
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

// Free ranges, by place to join neighbours and by size to choose one.
class Gaps {
 public:
  // Takes from the tightest gap, or else from the end of the arena.
  int64_t take(int64_t size, int64_t& arena_size) {
    const auto tightest = by_size_.lower_bound({size, 0});
    if (tightest == by_size_.end()) return std::exchange(arena_size, arena_size + size);
    const Range gap = remove(by_place_.find(tightest->second));
    if (gap.size() > size) give({gap.begin + size, gap.end});
    return gap.begin;
  }

  void give(Range gap) {
    if (const auto after = by_place_.find(gap.end); after != by_place_.end()) gap.end = remove(after).end;
    const auto next = by_place_.lower_bound(gap.begin);
    if (next != by_place_.begin() && std::prev(next)->second == gap.begin)
      gap.begin = remove(std::prev(next)).begin;
    by_place_[gap.begin] = gap.end;
    by_size_.insert({gap.size(), gap.begin});
  }

 private:
  Range remove(std::map<int64_t, int64_t>::iterator place) {
    const Range gap{place->first, place->second};
    by_size_.erase({gap.size(), gap.begin});
    by_place_.erase(place);
    return gap;
  }

  std::map<int64_t, int64_t> by_place_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

// As an allocator would at run time.
Arena pack_in_order(std::span<const Buffer> buffers) {
  Arena arena{std::vector<int64_t>(buffers.size())};
  Gaps gaps;
  const std::vector<size_t> deaths = indices_by(buffers.size(), [&](size_t i) { return buffers[i].last; });
  auto dead = deaths.begin();
  for (const size_t index : indices_by(buffers.size(), [&](size_t i) { return buffers[i].first; })) {
    for (; buffers[*dead].last < buffers[index].first; ++dead) {
      gaps.give({arena.offsets[*dead], arena.offsets[*dead] + buffers[*dead].size});
    }
    arena.offsets[index] = gaps.take(buffers[index].size, arena.size);
  }
  return arena;
}

// The sum of some measure over the buffers that are alive, at each step.
std::vector<int64_t> alive(std::span<const Buffer> buffers, int64_t (*measure)(const Buffer&)) {
  std::vector<int64_t> change(1);
  for (const Buffer& buffer : buffers) {
    change.resize(std::max<size_t>(change.size(), buffer.last + 2));
    change[buffer.first] += measure(buffer);
    change[buffer.last + 1] -= measure(buffer);
  }
  std::partial_sum(change.begin(), change.end(), change.begin());
  return change;
}

}  // namespace

Arena pack(std::span<const Buffer> buffers) {
  // Packing by size is tighter, but its time grows with the pairs of buffers that are alive together.
  constexpr int64_t most_pairs_per_buffer = 200;
  const std::vector<int64_t> counts = alive(buffers, [](const Buffer&) { return int64_t{1}; });
  int64_t pairs = 0;
  for (const Buffer& buffer : buffers) pairs += counts[buffer.first];
  return pairs <= most_pairs_per_buffer * std::ssize(buffers) ? pack_by_size(buffers)
                                                              : pack_in_order(buffers);
}

int64_t live_bytes_bound(std::span<const Buffer> buffers) {
  return std::ranges::max(alive(buffers, [](const Buffer& buffer) { return buffer.size; }));
}

}  // namespace omforge
