#include "core/index.h"

#include "core/cast.h"
#include "core/maths.h"

namespace omforge {
namespace {

constexpr int64_t elements_per_unit = 256;

int64_t entries_per_unit(const Lookup& lookup) {
  return ceil_div(elements_per_unit, std::max<int64_t>(lookup.slice, 1));
}

template <class T>
T combined(ScatterAt::Combine combine, T old, T update) {
  using enum ScatterAt::Combine;
  switch (combine) {
    case add: return old + update;
    case multiply: return old * update;
    case max: return maths::larger(old, update);
    case min: return maths::smaller(old, update);
    default: return update;
  }
}

template <class T>
struct Candidate {
  T value;
  int64_t index;
};

// A heap holds the best so far, with the weakest of them on top.
template <class T>
void select_top(const TopK& p, const Call& call, int64_t line) {
  const auto above = [](T a, T b) { return a > b || (not_a_number(a) && !not_a_number(b)); };
  const auto beats = [&](const Candidate<T>& a, const Candidate<T>& b) {
    if (above(a.value, b.value)) return p.largest;
    return above(b.value, a.value) ? !p.largest : a.index < b.index;
  };
  const auto place = [&](int64_t length, int64_t i) {
    return (line / p.inner * length + i) * p.inner + line % p.inner;
  };
  auto* const best = reinterpret_cast<Candidate<T>*>(call.scratch);
  int64_t held = 0;
  for (int64_t i = 0; i < p.length; ++i) {
    const Candidate<T> next{element<T>(call.operand[2], p.dtype, place(p.length, i)), i};
    if (held == p.k) {
      if (!beats(next, best[0])) continue;
      std::pop_heap(best, best + held--, beats);
    }
    best[held++] = next;
    std::push_heap(best, best + held, beats);
  }
  std::sort_heap(best, best + held, beats);
  for (int64_t i = 0; i < p.k; ++i) {
    set_element(call.operand[0], p.dtype, place(p.k, i), best[i].value);
    set_element(call.operand[1], DType::i32, place(p.k, i), best[i].index);
  }
}

}  // namespace

Work Gather::work() const { return {slice_bytes == 0 ? 0 : outer * indices, 30 + slice_bytes}; }

Status Gather::run(const Call& call) const {
  for (int64_t unit = call.units.begin; unit < call.units.end; ++unit) {
    auto index = element<int64_t>(call.operand[2], index_dtype, unit % indices);
    if (index < 0) index += axis_size;
    if (index < 0 || index >= axis_size) return Status::index_out_of_range;
    const int64_t slice = unit / indices * axis_size + index;
    __builtin_memcpy(call.operand[0] + unit * slice_bytes, call.operand[1] + slice * slice_bytes,
                     slice_bytes);
  }
  return Status::ok;
}

int64_t Lookup::find(const std::byte* indices, int64_t entry) const {
  int64_t offset = entries.at(entry)[0];
  for (int64_t i = 0; i < tuple; ++i) {
    auto index = element<int64_t>(indices, index_dtype, entry * tuple + i);
    if (index < 0) index += axes[i].count;
    if (index < 0 || index >= axes[i].count) return -1;
    offset += index * axes[i].stride[0];
  }
  return offset;
}

Work GatherAt::work() const {
  const int64_t each = entries_per_unit(lookup);
  return {lookup.slice == 0 ? 0 : ceil_div(lookup.entries.size(), each), each * (60 + 2 * lookup.slice)};
}

Status GatherAt::run(const Call& call) const {
  const int64_t each = entries_per_unit(lookup);
  const int64_t end = std::min(call.units.end * each, lookup.entries.size());
  const int64_t size = size_of(lookup.dtype);
  for (int64_t entry = call.units.begin * each; entry < end; ++entry) {
    const int64_t offset = lookup.find(call.operand[2], entry);
    if (offset < 0) return Status::index_out_of_range;
    __builtin_memcpy(call.operand[0] + entry * lookup.slice * size, call.operand[1] + offset * size,
                     lookup.slice * size);
  }
  return Status::ok;
}

Work ScatterAt::work() const {
  return {1, entries.size() * (60 + lookup.slice * (combine == Combine::replace ? 2 : 30))};
}

Status ScatterAt::run(const Call& call) const {
  const DType dtype = lookup.dtype;
  for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
    const int64_t offset = lookup.find(call.operand[1], entry);
    if (offset < 0) return Status::index_out_of_range;
    std::byte* const to = call.operand[0] + offset * size_of(dtype);
    const std::byte* const from = call.operand[2] + entry * lookup.slice * size_of(dtype);
    if (combine == Combine::replace) {
      __builtin_memcpy(to, from, lookup.slice * size_of(dtype));
      continue;
    }
    with_arithmetic_type(dtype, [&]<class T>(T) {
      for (int64_t i = 0; i < lookup.slice; ++i)
        set_element(to, dtype, i, combined(combine, element<T>(to, dtype, i), element<T>(from, dtype, i)));
    });
  }
  return Status::ok;
}

Work TopK::work() const {
  return {.units = k == 0 ? 0 : outer * inner,
          .unit_cost = length * (20 + 5 * static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(k)))),
          .scratch_bytes = k * int64_t{sizeof(Candidate<double>)}};
}

Status TopK::run(const Call& call) const {
  for (int64_t line = call.units.begin; line < call.units.end; ++line)
    with_arithmetic_type(dtype, [&]<class T>(T) { select_top<T>(*this, call, line); });
  return Status::ok;
}

}  // namespace omforge
