#include "core/reduce.h"

#include "core/cast.h"
#include "core/copy.h"
#include "core/maths.h"

namespace omforge {
namespace {

using Kind = Reduce::Kind;
constexpr int64_t lanes = 16;  // results worked on together
constexpr int64_t chunk = 256;

// The result for no elements at all.
template <class T>
T neutral(Kind kind, DType dtype) {
  if (kind != Kind::max && kind != Kind::min) return kind == Kind::product ? 1 : 0;
  if (dtype == DType::boolean) return kind == Kind::min ? 1 : 0;
  return with_type(dtype, [&]<class Stored>(Stored) {
    if constexpr (std::is_integral_v<Stored>) {
      using Limits = std::numeric_limits<Stored>;
      return static_cast<T>(kind == Kind::max ? Limits::min() : Limits::max());
    } else {
      return cast<T>(kind == Kind::max ? -__builtin_inf() : __builtin_inf());
    }
  });
}

template <class T>
struct Accumulator {
  using Wide = std::conditional_t<std::is_integral_v<T>, T, double>;

  Wide value[lanes];
  int64_t place[lanes] = {};  // of the extreme
  int64_t seen = 0;

  void add(Kind kind, const T* values, int64_t count, int64_t width) {
    const bool largest = kind == Kind::max || kind == Kind::arg_max;
    for (; count > 0; --count, ++seen, values += width) {
      for (int64_t lane = 0; lane < width; ++lane) {
        const Wide x = values[lane];
        Wide& so_far = value[lane];
        if (kind == Kind::sum || kind == Kind::mean) {
          so_far += x;
        } else if (kind == Kind::product) {
          so_far *= x;
        } else if (seen == 0 || (largest ? x > so_far : x < so_far) ||
                   (not_a_number(x) && !not_a_number(so_far))) {
          so_far = x;
          place[lane] = seen;
        }
      }
    }
  }
};

template <class T>
void run_as(const Reduce& p, const Call& call) {
  Nest<1> kept = p.kept;
  Nest<1> reduced = p.reduced;
  const Loop<1> across = kept.pop();
  const Loop<1> along = reduced.pop();
  const int64_t blocks = ceil_div(across.count, lanes);
  T* const values = reinterpret_cast<T*>(call.scratch);

  for (int64_t unit = call.units.begin; unit < call.units.end; ++unit) {
    const int64_t lane = unit % blocks * lanes;
    const int64_t width = std::min(lanes, across.count - lane);
    reduced.start = advance(kept.at(unit / blocks), across.stride, lane);
    Accumulator<T> total;
    std::ranges::fill(total.value, neutral<T>(p.kind, p.from));
    for (int64_t i = 0, runs = reduced.size(); i < runs; ++i) {
      for (int64_t done = 0; done < along.count; done += chunk) {
        const int64_t count = std::min(chunk, along.count - done);
        copy(values, {call.operand[1], p.from, reduced.at(i)[0] + done * along.stride[0]},
             {{count, {width}, {along.stride[0]}}, {width, {1}, {across.stride[0]}}});
        total.add(p.kind, values, count, width);
      }
    }
    if (p.kind == Kind::mean && (total.seen > 0 || is_float(p.from))) {
      for (auto& value : total.value) value /= total.seen;
    }
    const bool wants_place = p.kind == Kind::arg_max || p.kind == Kind::arg_min;
    using Source = Cursor<const std::byte>;
    copy({call.operand[0], p.to, unit / blocks * across.count + lane},
         wants_place ? Source(total.place) : Source(total.value), {{width, {1}, {1}}});
  }
}

double log_sum_exp(double a, double b) {
  if (a == b) return a + maths::log(2);  // infinities cannot be subtracted
  return maths::larger(a, b) + maths::softplus(-maths::abs(a - b));
}

template <class T>
void accumulate_line(const Accumulate& p, const Call& call, int64_t at) {
  using enum Accumulate::Kind;
  T total = p.kind == log_sum_exp ? cast<T>(-maths::infinity) : p.kind == product ? 1 : 0;
  for (int64_t i = 0; i < p.along.count; ++i, at += p.along.stride[0]) {
    const T before = total;
    const T x = element<T>(call.operand[1], p.dtype, at);
    if (p.kind == log_sum_exp)
      total = cast<T>(omforge::log_sum_exp(cast<double>(total), cast<double>(x)));
    else
      total = p.kind == product ? total * x : total + x;
    set_element(call.operand[0], p.dtype, at, p.exclusive ? before : total);
  }
}

}  // namespace

Work Reduce::work() const {
  Nest<1> outer = kept;
  const int64_t across = outer.pop().count;
  return {.units = outer.size() * ceil_div(across, lanes),
          .unit_cost = 3000 + (std::min(across, lanes) + 2) * reduced.size() * 10,
          .scratch_bytes = lanes * chunk * sizeof(double)};
}

Status Reduce::run(const Call& call) const {
  with_arithmetic_type(from, [&]<class T>(T) { run_as<T>(*this, call); });
  return Status::ok;
}

Work Accumulate::work() const {
  return {lines.size(), 50 + along.count * (kind == Kind::log_sum_exp ? 150 : 30)};
}

Status Accumulate::run(const Call& call) const {
  const auto run_line = is_float(dtype) ? accumulate_line<double> : accumulate_line<int64_t>;
  for (int64_t unit = call.units.begin; unit < call.units.end; ++unit)
    run_line(*this, call, lines.at(unit)[0]);
  return Status::ok;
}

}  // namespace omforge
