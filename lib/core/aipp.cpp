#include "core/aipp.h"

#include <algorithm>
#include <array>

#include "core/cast.h"

namespace omforge {
namespace {

using Colour = std::array<int32_t, 3>;

// One image's settings, with what is switched off spelt out: a crop of everything, and no padding.
struct Settings : AippBatch, AippImage {
  Settings(const std::byte* bytes, int64_t index)
      : AippBatch(load<AippBatch>(bytes)),
        AippImage(load<AippImage>(bytes + sizeof(AippBatch) + index * sizeof(AippImage))) {
    if (padding == 0) top = bottom = left = right = 0;
    if (crop != 0) return;
    crop_x = crop_y = 0;
    crop_width = width;
    crop_height = height;
  }

  int64_t image_bytes() const { return raw_image_bytes(format, width, height); }

  Colour unpack(const uint8_t* image, int64_t x, int64_t y) const {
    const int64_t pixel = y * width + x;
    if (format == PixelFormat::yuv400) return {image[pixel]};
    const bool swap = swap_chroma != 0;
    if (format == PixelFormat::yuv420sp) {
      const uint8_t* uv = image + (height + y / 2) * width + x / 2 * 2;
      return {image[pixel], uv[swap ? 1 : 0], uv[swap ? 0 : 1]};
    }
    const uint8_t* rgb = format == PixelFormat::rgb888 ? image + 3 * pixel
                                                       : image + 4 * pixel + (skip_first_byte != 0 ? 1 : 0);
    return {rgb[swap ? 2 : 0], rgb[1], rgb[swap ? 0 : 2]};
  }

  // The matrix is in 256ths. The biases belong to whichever side is YUV.
  Colour convert(const Colour& colour) const {
    if (convert_colour == 0) return colour;
    const bool from_yuv = format == PixelFormat::yuv420sp;
    Colour result;
    for (int i = 0; i < 3; ++i) {
      int32_t sum = 0;
      for (int j = 0; j < 3; ++j) sum += matrix[i][j] * (colour[j] - (from_yuv ? input_bias[j] : 0));
      result[i] = std::clamp((sum >> 8) + (from_yuv ? 0 : output_bias[i]), 0, 255);
    }
    return result;
  }
};

template <class T>
void write_row(const Aipp& aipp, const Settings& settings, const Call& call, int64_t image, int64_t y) {
  constexpr bool normalises = !std::is_integral_v<T>;
  float offset[3];
  float factor[3];
  for (int c = 0; c < 3; ++c) {
    offset[c] = normalises ? static_cast<float>(settings.mean[c]) + to_float(settings.min[c]) : 0;
    factor[c] = normalises ? to_float(settings.factor[c]) : 1;
  }

  const auto* raw = reinterpret_cast<const uint8_t*>(call.operand[1]) + image * settings.image_bytes();
  const int64_t plane = aipp.height * aipp.width;
  const int64_t pixel_step = aipp.channels_last ? aipp.channels : 1;
  const int64_t channel_step = aipp.channels_last ? 1 : plane;
  const Range rows{settings.top, settings.top + settings.crop_height};
  const Range columns{settings.left, settings.left + settings.crop_width};

  for (int64_t x = 0; x < aipp.width; ++x) {
    const bool inside = y >= rows.begin && y < rows.end && x >= columns.begin && x < columns.end;
    Colour colour{};
    if (inside) {
      colour = settings.convert(
          settings.unpack(raw, settings.crop_x + x - columns.begin, settings.crop_y + y - rows.begin));
    }
    const int64_t first = image * aipp.channels * plane + (y * aipp.width + x) * pixel_step;
    for (int64_t c = 0; c < aipp.channels; ++c) {
      const float value =
          inside ? (static_cast<float>(colour[c]) - offset[c]) * factor[c] : aipp.padding_value;
      store(call.operand[0] + (first + c * channel_step) * sizeof(T), cast<T>(value));
    }
  }
}

}  // namespace

const char* Aipp::fault(const std::byte* settings, int64_t image) const {
  constexpr int32_t largest_side = 1 << 16;
  const Settings given(settings, settings_per_image ? image : 0);
  const bool is_grey = given.format == PixelFormat::yuv400;
  if (given.format < PixelFormat::yuv420sp || given.format > PixelFormat::yuv400)
    return "the input format is unknown";
  if (is_grey && (channels != 1 || given.convert_colour != 0)) return "a grey image has no colours";
  if (settings_per_image && given.image_count < batch) return "they are for fewer images than the batch has";
  if (given.resize != 0 || given.rotate != 0 || given.padding > 1)
    return "resizing, rotation and padding with pixels are not supported";
  if (std::min(given.width, given.height) < 1 || std::max(given.width, given.height) > largest_side ||
      given.image_bytes() > raw_bytes / batch)
    return "the source images do not fit the input";
  if (given.format == PixelFormat::yuv420sp && (given.width % 2 != 0 || given.height % 2 != 0))
    return "a YUV420SP image has an odd size";
  if (std::min({given.crop_x, given.crop_y, given.crop_width, given.crop_height}) < 0 ||
      given.crop_width > given.width - given.crop_x || given.crop_height > given.height - given.crop_y)
    return "the crop lies outside the source image";
  if (std::min({given.top, given.bottom, given.left, given.right}) < 0 ||
      int64_t{given.left} + given.crop_width + given.right != width ||
      int64_t{given.top} + given.crop_height + given.bottom != height)
    return "the result would not have the model's height and width";
  return nullptr;
}

Work Aipp::work() const { return {batch * height, 200 + width * 40}; }

Status Aipp::run(const Call& call) const {
  const auto write = dtype == DType::f16   ? write_row<Half>
                     : dtype == DType::f32 ? write_row<float>
                                           : write_row<uint8_t>;
  for (int64_t unit = call.units.begin; unit < call.units.end; ++unit) {
    const int64_t image = unit / height;
    if (fault(call.operand[2], image) != nullptr) return Status::index_out_of_range;
    write(*this, Settings(call.operand[2], settings_per_image ? image : 0), call, image, unit % height);
  }
  return Status::ok;
}

}  // namespace omforge
