// The arithmetic of quantised tensors, for the operators of several domains.
#pragma once

#include "import/onnx/node.h"

namespace omforge::onnx {

// In all of these, a scale or a zero point broadcasts against the tensor, and a zero point may be null.

// (x - zero) * scale, in float32 unless `dtype` says otherwise.
Term dequantized(Term x, Value* scale, Value* zero, DType dtype = DType::f32);
// Divides by the scale, rounds, adds the zero point, and saturates. Here the scale may be null too.
Term quantized(Term x, Value* scale, Value* zero, DType dtype);
// Scales int32 sums, to float32.
Term rescaled(Term sums, Value* scale);

// What the codes from an AscendQuant stand for.
Term unquantized(Term codes);

// The cube takes only int8, so uint8 codes and their zero points both lose 128.
Term as_int8(Term codes);
Term zero_as_int8(Term codes, Value* zero);

// An input that is one number or a list of them along an axis, ready to broadcast. Null if it is absent.
Value* parameter(SourceNode& n, size_t slot, int64_t later_axes = 0);

// A tensor of 8-bit integers, and its zero point.
struct Quantized {
  Term codes;
  Value* zero;
};

// The exact int32 result of "MatMul" or "Conv". A bias has an entry for each of its channels.
Term integer_product(SourceNode& n, Bytes op_type, Quantized x, Quantized weights, Value* bias = nullptr);

}  // namespace omforge::onnx
