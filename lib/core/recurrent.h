// Recurrent layers, with ONNX's order of axes and gates.
#pragma once

#include "core/kernel.h"

namespace omforge {

struct GateFunction {
  // clang-format off
  enum Kind : int32_t {
    sigmoid, tanh, relu, affine, leaky_relu, thresholded_relu, scaled_tanh, hard_sigmoid, elu, softsign, softplus
  };
  // clang-format on

  Kind kind = sigmoid;
  float alpha = 0, beta = 0;

  float operator()(float value) const;
};

// Runs some steps of a layer; a unit is one direction of one sequence. The state is float32 within those
// steps, and waits for the next ones in the results.
struct Recurrence {
  enum Operand : size_t { y, last_h, last_c, x, w, r, bias, lengths, first_h, first_c, peepholes };
  enum class Cell : uint8_t { simple, gru, lstm };

  Cell cell = Cell::simple;
  DType dtype = DType::f32;
  bool last_is_reversed = false;     // of the directions
  bool linear_before_reset = false;  // GRU
  bool input_forget = false;         // LSTM
  float clip = 0;                    // of what goes into a gate; 0 for none
  int64_t length = 0, directions = 1, batch = 0, inputs = 0, hidden = 0;
  Range steps;
  GateFunction functions[2][3];  // by direction

  static constexpr int64_t gates_of(Cell kind) { return kind == Cell::lstm ? 4 : kind == Cell::gru ? 3 : 1; }
  int64_t step_cost() const;

  Work work() const;
  Status run(const Call& call) const;
};

}  // namespace omforge
