#include "core/recurrent.h"

#include "core/cast.h"
#include "core/copy.h"
#include "core/maths.h"

namespace omforge {
namespace {

using Cell = Recurrence::Cell;
using enum Recurrence::Operand;
constexpr int64_t rows_at_once = 16;

// The partial sums are spelt out, so that this is vectorised yet gives the same bits everywhere.
float dot(const float* a, const float* b, int64_t size) {
  constexpr int64_t lanes = 16;
  float partial[lanes] = {};
  int64_t i = 0;
  for (; i + lanes <= size; i += lanes) {
    for (int64_t lane = 0; lane < lanes; ++lane) partial[lane] += a[i + lane] * b[i + lane];
  }
  float sum = 0;
  for (; i < size; ++i) sum += a[i] * b[i];
  for (const float part : partial) sum += part;
  return sum;
}

// One direction of one sequence.
class Track {
 public:
  Track(const Recurrence& p, const Call& call, int64_t unit)
      : p_(p), call_(call), unit_(unit), direction_(unit / p.batch), size_(p.hidden) {}

  // What the members below take.
  static int64_t scratch_floats(const Recurrence& p) {
    return (2 * Recurrence::gates_of(p.cell) + 6) * p.hidden + p.inputs +
           rows_at_once * std::max(p.inputs, p.hidden);
  }

  Status run() {
    const int64_t item = unit_ % p_.batch;
    const int64_t length = call_.operand[lengths] != nullptr
                               ? element<int64_t>(call_.operand[lengths], DType::i32, item)
                               : p_.length;
    if (length < 0 || length > p_.length) return Status::index_out_of_range;
    const bool reversed = p_.last_is_reversed && direction_ == p_.directions - 1;
    read(h_, p_.steps.begin == 0 ? first_h : last_h, unit_ * size_, size_);
    read(c_, p_.steps.begin == 0 ? first_c : last_c, unit_ * size_, size_);
    read(peepholes_, peepholes, direction_ * 3 * size_, 3 * size_);

    for (int64_t step = p_.steps.begin; step < p_.steps.end; ++step) {
      const bool ended = step >= length;
      const int64_t time = reversed && !ended ? length - 1 - step : step;
      if (ended)
        std::fill_n(spare_, size_, 0.0F);
      else
        advance(time * p_.batch + item);
      write(y, time * p_.directions * p_.batch + unit_, ended ? spare_ : h_);
    }
    if (length == 0) {  // as other runtimes have it
      std::fill_n(h_, size_, 0.0F);
      std::fill_n(c_, size_, 0.0F);
    }
    write(last_h, unit_, h_);
    if (p_.cell == Cell::lstm) write(last_c, unit_, c_);
    return Status::ok;
  }

 private:
  float* take(int64_t count) { return (free_ += count) - count; }

  // An absent operand is all zeros.
  void read(float* to, Recurrence::Operand operand, int64_t offset, int64_t count) const {
    if (call_.operand[operand] == nullptr)
      std::fill_n(to, count, 0.0F);
    else
      copy(to, {call_.operand[operand], p_.dtype, offset}, {{count, {1}, {1}}});
  }

  void write(Recurrence::Operand operand, int64_t row, const float* from) const {
    copy({call_.operand[operand], p_.dtype, row * size_}, from, {{size_, {1}, {1}}});
  }

  // Multiplies a vector by some gates' rows of `w` or `r`, and adds their bias.
  void project(Recurrence::Operand matrix, const float* vector, Range gates) const {
    const int64_t width = matrix == w ? p_.inputs : size_;
    float* const sums = matrix == w ? from_x_ : from_h_;
    const Range rows{gates.begin * size_, gates.end * size_};
    const int64_t all_rows = gates_ * size_;
    read(sums + rows.begin, bias, (2 * direction_ + (matrix == w ? 0 : 1)) * all_rows + rows.begin,
         rows.size());
    for (int64_t row = rows.begin; row < rows.end; row += rows_at_once) {
      const int64_t count = std::min(rows_at_once, rows.end - row);
      read(rows_, matrix, (direction_ * all_rows + row) * width, count * width);
      for (int64_t i = 0; i < count; ++i) sums[row + i] += dot(rows_ + i * width, vector, width);
    }
  }

  float sum(int64_t gate, int64_t i) const { return from_x_[gate * size_ + i] + from_h_[gate * size_ + i]; }

  float activate(int function, float value) const {
    return p_.functions[direction_][function](p_.clip > 0 ? std::clamp(value, -p_.clip, p_.clip) : value);
  }

  void advance(int64_t row) {
    read(x_, x, row * p_.inputs, p_.inputs);
    project(w, x_, {0, gates_});
    if (p_.cell == Cell::gru) return advance_gru();
    project(r, h_, {0, gates_});
    if (p_.cell == Cell::lstm) return advance_lstm();
    for (int64_t i = 0; i < size_; ++i) h_[i] = activate(0, sum(0, i));
  }

  void advance_gru() {
    enum Gate { update, reset, fresh };
    project(r, h_, {update, fresh});
    for (int64_t i = 0; i < size_; ++i)
      spare_[i] = activate(0, sum(reset, i)) * (p_.linear_before_reset ? 1 : h_[i]);
    project(r, p_.linear_before_reset ? h_ : spare_, {fresh, fresh + 1});
    for (int64_t i = 0; i < size_; ++i) {
      if (p_.linear_before_reset) from_h_[fresh * size_ + i] *= spare_[i];
      const float kept = activate(0, sum(update, i));
      h_[i] = (1 - kept) * activate(1, sum(fresh, i)) + kept * h_[i];
    }
  }

  void advance_lstm() {
    enum Gate { input, output, forget, fresh };
    for (int64_t i = 0; i < size_; ++i) {
      const auto gate = [&](Gate which) {
        return activate(0, sum(which, i) + peepholes_[which * size_ + i] * c_[i]);
      };
      const float taken = gate(input);
      const float kept = p_.input_forget ? 1 - taken : gate(forget);
      c_[i] = kept * c_[i] + taken * activate(1, sum(fresh, i));
      h_[i] = gate(output) * p_.functions[direction_][2](c_[i]);
    }
  }

  const Recurrence& p_;
  const Call& call_;
  int64_t unit_, direction_, size_;
  int64_t gates_ = Recurrence::gates_of(p_.cell);

  float* free_ = reinterpret_cast<float*>(call_.scratch);
  float* from_x_ = take(gates_ * size_);
  float* from_h_ = take(gates_ * size_);
  float* h_ = take(size_);
  float* c_ = take(size_);
  float* spare_ = take(size_);
  float* peepholes_ = take(3 * size_);
  float* x_ = take(p_.inputs);
  float* rows_ = free_;
};

}  // namespace

float GateFunction::operator()(float value) const {
  const auto exactly = [&](double v) -> double {
    switch (kind) {
      case sigmoid: return 1 / (1 + maths::exp(-v));
      case tanh: return maths::tanh(v);
      case relu: return v < 0 ? 0 : v;
      case affine: return alpha * v + beta;
      case leaky_relu: return v < 0 ? alpha * v : v;
      case thresholded_relu: return v > alpha ? v : 0;
      case scaled_tanh: return alpha * maths::tanh(beta * v);
      case hard_sigmoid: return std::clamp(alpha * v + beta, 0.0, 1.0);
      case elu: return v < 0 ? alpha * maths::expm1(v) : v;
      case softsign: return v / (1 + maths::abs(v));
      case softplus: break;
    }
    return maths::softplus(v);
  };
  return static_cast<float>(exactly(value));
}

int64_t Recurrence::step_cost() const {
  return 2000 + gates_of(cell) * hidden * (2 * (inputs + hidden) + 150);
}

Work Recurrence::work() const {
  return {.units = directions * batch,
          .unit_cost = 1000 + steps.size() * step_cost(),
          .scratch_bytes = Track::scratch_floats(*this) * int64_t{sizeof(float)}};
}

Status Recurrence::run(const Call& call) const {
  for (int64_t unit = call.units.begin; unit < call.units.end; ++unit) {
    if (const Status status = Track(*this, call, unit).run(); status != Status::ok) return status;
  }
  return Status::ok;
}

}  // namespace omforge
