#include "target/chip.h"

#include "support/text.h"

namespace omforge {
namespace {

using enum Family::Blocked;

constexpr Family as31xm1{.name = "AS31XM1",
                         .products = weights,
                         .float32_cube = true,
                         .output_stage = true,
                         .vector_buffer = 248 * 1024};
constexpr Family ascend031{.name = "Ascend031",
                           .products = weights,
                           .float32_cube = true,
                           .output_stage = true,
                           .vector_buffer = 30 * 1024};
constexpr Family ascend035{.name = "Ascend035",
                           .products = none,
                           .half_c0 = 8,
                           .output_stage = true,
                           .vector_buffer = 32 * 1024,
                           .is_nano = true};
constexpr Family ascend310{
    .name = "Ascend310", .custom_ai_cpu = true, .requantizes = false, .vector_buffer = 248 * 1024};
constexpr Family ascend310b{.name = "Ascend310B",
                            .products = weights,
                            .float32_cube = true,
                            .custom_ai_cpu = true,
                            .output_stage = true,
                            .vector_buffer = 248 * 1024,
                            .packs_images = true};
constexpr Family ascend310p{.name = "Ascend310P", .custom_ai_cpu = true, .packs_images = true};
constexpr Family ascend610{.name = "Ascend610"};
constexpr Family ascend610lite{.name = "Ascend610Lite",
                               .products = weights,
                               .float32_cube = true,
                               .output_stage = true,
                               .vector_buffer = 248 * 1024};
constexpr Family ascend910{.name = "Ascend910", .custom_ai_cpu = true, .requantizes = false};
constexpr Family ascend910b{.name = "Ascend910B",
                            .products = none,
                            .float32_cube = true,
                            .custom_ai_cpu = true,
                            .output_stage = true,
                            .vector_buffer = 192 * 1024,
                            .packs_images = true};
constexpr Family ascend910_55{.name = "Ascend910_55",
                              .products = none,
                              .float32_cube = true,
                              .output_stage = true,
                              .vector_buffer = 248 * 1024};
constexpr Family ascend910_93{.name = "Ascend910_93",
                              .products = none,
                              .float32_cube = true,
                              .custom_ai_cpu = true,
                              .output_stage = true,
                              .vector_buffer = 192 * 1024};
constexpr Family ascend910_95{.name = "Ascend910_95",
                              .products = none,
                              .float32_cube = true,
                              .output_stage = true,
                              .vector_buffer = 248 * 1024};
constexpr Family bs9sx1a{.name = "BS9SX1A"};
constexpr Family bs9sx2a{.name = "BS9SX2A",
                         .products = weights,
                         .float32_cube = true,
                         .output_stage = true,
                         .vector_buffer = 248 * 1024};
constexpr Family hi3796cv300cs{.name = "Hi3796CV300CS", .vector_buffer = 192 * 1024};
constexpr Family hi3796cv300es{.name = "Hi3796CV300ES", .vector_buffer = 192 * 1024};
constexpr Family mc61am21a{.name = "MC61AM21A",
                           .products = weights,
                           .float32_cube = true,
                           .output_stage = true,
                           .vector_buffer = 248 * 1024};
constexpr Family sd3403{.name = "SD3403", .vector_buffer = 192 * 1024};
// A 310P whose ARM cores do not share their caches with the rest.
constexpr Family optg{.name = "Ascend310P", .packs_images = true};

constexpr Chip all_chips[] = {
    {"AS31XM1X", &as31xm1, 1, 1024},
    {"Ascend031", &ascend031, 1, 330},
    {"Ascend035", &ascend035, 1, 150, 256},
    {"Ascend035A", &ascend035, 1, 200, 256},
    {"Ascend035B", &ascend035, 1, 200, 256},
    {"Ascend310", &ascend310, 2, 680},
    {"Ascend310B1", &ascend310b, 1, 1224},
    {"Ascend310B2", &ascend310b, 1, 1224},
    {"Ascend310B3", &ascend310b, 1, 1224},
    {"Ascend310B4", &ascend310b, 1, 500},
    {"Ascend310P1", &ascend310p, 10, 1060},
    {"Ascend310P3", &ascend310p, 8, 1060},
    {"Ascend310P5", &ascend310p, 8, 800},
    {"Ascend310P7", &ascend310p, 8, 550},
    {"Ascend610", &ascend610, 10, 960},
    {"Ascend610Lite", &ascend610lite, 4, 1250},
    {"Ascend910A", &ascend910, 32, 1000},
    {"Ascend910B", &ascend910, 30, 900},
    {"Ascend910PremiumA", &ascend910, 32, 1220},
    {"Ascend910ProA", &ascend910, 32, 1100},
    {"Ascend910ProB", &ascend910, 30, 1150},
    {"Ascend910B1", &ascend910b, 24, 1850},
    {"Ascend910B2", &ascend910b, 24, 1800},
    {"Ascend910B2C", &ascend910b, 24, 1800},
    {"Ascend910B3", &ascend910b, 20, 1800},
    {"Ascend910B4-1", &ascend910b, 20, 1500},
    {"Ascend910B4", &ascend910b, 20, 1500},
    {"Ascend910_5591", &ascend910_55, 24, 1500},
    {"Ascend910_9362", &ascend910_93, 20, 1500},
    {"Ascend910_9372", &ascend910_93, 20, 1800},
    {"Ascend910_9381", &ascend910_93, 24, 1800},
    {"Ascend910_9382", &ascend910_93, 24, 1800},
    {"Ascend910_9391", &ascend910_93, 24, 1850},
    {"Ascend910_9392", &ascend910_93, 24, 1850},
    {"Ascend910_95", &ascend910_95, 32, 1650},
    {"BS9SX1AA", &bs9sx1a, 10, 1230},
    {"BS9SX1AB", &bs9sx1a, 8, 1230},
    {"BS9SX1AC", &bs9sx1a, 6, 1230},
    {"BS9SX2AA", &bs9sx2a, 4, 1250},
    {"BS9SX2AB", &bs9sx2a, 3, 1250},
    {"Hi3796CV300CS", &hi3796cv300cs, 1, 568, 2048},
    {"Hi3796CV300ES", &hi3796cv300es, 1, 300, 2048},
    {"MC61AM21AA", &mc61am21a, 4, 1250},
    {"MC61AM21AB", &mc61am21a, 3, 1250},
    {"SD3403", &sd3403, 1, 594, 2048},
    // Older names.
    {"Ascend910", &ascend910, 32, 1000},
    {"Ascend710", &ascend310p, 8, 1060},
    {"OPTG", &optg},
};

}  // namespace

int16_t Family::c0(DType dtype) const {
  if (dtype == DType::f32 && float32_cube) return 8;
  return static_cast<int16_t>(size_of(dtype) == 1 ? 2 * half_c0 : size_of(dtype) == 2 ? half_c0 : 16);
}

Layout Family::image_layout(DType dtype, int64_t rank) const {
  if (rank == 5) return {Format::ndc1hwc0, Format::ncdhw, c0(dtype)};
  return {Format::nc1hwc0, Format::nchw, c0(dtype)};
}

Layout Family::filter_layout(DType dtype, int64_t rank, int64_t groups) const {
  Layout layout = image_layout(dtype, rank);
  layout.format = rank == 5 ? Format::fractal_z_3d : Format::fractal_z;
  layout.groups = static_cast<int32_t>(groups);
  return layout;
}

Layout Family::matrix_layout(DType dtype, bool is_weight) const {
  if (is_integer(dtype) && products != none) {
    const bool as_filter = is_weight && products == all;
    return {as_filter ? Format::fractal_z : Format::fractal_nz, Format::nd, c0(dtype)};
  }
  const bool blocked = size_of(dtype) == 2 && (products == all || (products == weights && is_weight));
  return blocked ? Layout{Format::fractal_nz, Format::nd, c0(dtype)} : Layout{};
}

std::span<const Chip> chips() { return all_chips; }

const Chip* find_chip(std::string_view name) {
  const auto* found =
      std::ranges::find_if(all_chips, [&](const Chip& chip) { return equal_ignoring_case(chip.name, name); });
  return found == std::end(all_chips) ? nullptr : found;
}

}  // namespace omforge
