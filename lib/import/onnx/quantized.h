// The arithmetic of quantised tensors, for the operators of several domains.
#pragma once

#include "import/onnx/node.h"

namespace omforge::onnx {

// In all of these, a scale or a zero point broadcasts against the tensor, and a zero point may be null.

// x - zero, in float32.
Term centred(Term x, Value* zero);
Term dequantized(Term x, Value* scale, Value* zero);
// Rounds a number of steps, adds the zero point, and saturates.
Term quantized(Term steps, Value* zero, DType dtype);

// An input that is one number or a list of them along an axis, ready to broadcast. Null if it is absent.
Value* parameter(SourceNode& n, size_t slot, int64_t later_axes = 0);

// The exact int32 result of "MatMul" or "Conv" on two centred 8-bit tensors.
Term integer_product(SourceNode& n, Bytes op_type, Term x, Term weights);

}  // namespace omforge::onnx
