// Image preprocessing (AIPP): from a camera's or decoder's bytes to a network's input.
#pragma once

#include "core/kernel.h"

namespace omforge {

// The numbers are the vendor's.
enum class PixelFormat : uint8_t { yuv420sp = 1, xrgb8888, rgb888, yuv400 };

constexpr int64_t raw_image_bytes(PixelFormat format, int64_t width, int64_t height) {
  switch (format) {
    case PixelFormat::yuv420sp: return width * height * 3 / 2;
    case PixelFormat::xrgb8888: return width * height * 4;
    case PixelFormat::rgb888: return width * height * 3;
    default: return width * height;
  }
}

// The settings are one AippBatch, then an AippImage for each image. That is how the runtime passes them for
// dynamic AIPP, so static AIPP keeps its own in a constant of the same form.
struct AippBatch {
  PixelFormat format;
  uint8_t convert_colour, swap_chroma, skip_first_byte;
  uint8_t image_count, unused_0[3];
  int32_t width, height;
  int16_t matrix[3][3], unused_1[3];
  uint8_t output_bias[3], input_bias[3], unused_2[18];
};

struct AippImage {
  uint8_t crop, resize, padding, rotate, unused_0[4];
  int32_t crop_x, crop_y, crop_width, crop_height;
  int32_t resize_sizes[4];
  int32_t top, bottom, left, right;
  int16_t mean[4];
  Half min[4], factor[4];
  uint8_t unused_1[16];
};

static_assert(sizeof(AippBatch) == 64 && sizeof(AippImage) == 96);

// Swaps, crops, converts colour, normalises and pads. Operands: result, raw images, settings.
struct Aipp {
  DType dtype;  // float16, float32, or uint8, which is not normalised
  bool channels_last;
  bool settings_per_image;  // or else the first image's serve for all
  float padding_value;
  int64_t batch, channels, height, width;  // of the result
  int64_t raw_bytes;

  // What keeps these settings from working for an image, or null. They may come from an application.
  const char* fault(const std::byte* settings, int64_t image) const;

  Work work() const;
  Status run(const Call& call) const;
};

}  // namespace omforge
