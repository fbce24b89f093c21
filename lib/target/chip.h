// The chips, and the layouts in which each computes.
#pragma once

#include <span>

#include "core/layout.h"

namespace omforge {

struct Family {
  // Which operands of a float16 matrix product are in FRACTAL_NZ.
  enum class Blocked { all, weights, none };

  std::string_view name;
  Blocked products = Blocked::all;
  bool float32_cube = false;   // the matrix unit multiplies float32
  bool custom_ai_cpu = false;  // the runtime can launch our library on the ARM cores
  bool requantizes = true;     // it has AscendRequant
  int16_t half_c0 = 16;
  bool output_stage = false;  // the matrix unit can rectify, convert and unblock its results (FixPipe)
  int32_t vector_buffer = 256 * 1024;  // bytes, of the vector unit (UB)
  bool packs_images = false;           // a first convolution can read an image of four channels (NC1HWC0_C04)
  bool is_nano = false;                // it runs the files of --mode=30

  int16_t c0(DType dtype) const;
  Layout image_layout(DType dtype, int64_t rank) const;
  Layout filter_layout(DType dtype, int64_t rank, int64_t groups) const;
  Layout matrix_layout(DType dtype, bool is_weight) const;
};

struct Chip {
  std::string_view name;  // as --soc_version spells it
  const Family* family;
  int matrix_units = 0;  // 0 if we do not know
  int megahertz = 0;
  int products_per_cycle = 16 * 16 * 16;

  // Float16 multiplications and additions per second, at best.
  double peak_operations() const { return 2e6 * matrix_units * megahertz * products_per_cycle; }
};

std::span<const Chip> chips();
const Chip* find_chip(std::string_view name);  // in any case; null if there is none

}  // namespace omforge
