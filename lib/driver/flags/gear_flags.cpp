#include "driver/flags/gear_flags.h"

#include <set>

#include "support/number.h"
#include "support/text.h"

namespace omforge {
namespace {

using om::GearKind;

struct GearFlag {
  std::string_view name;
  GearKind kind;
  char separator;  // between gears
  std::string_view example;
  Code bad_number, wrong_length, nothing_free, wrong_place;
};

constexpr GearFlag gear_flags[] = {
    {"dynamic_batch_size", GearKind::batch, ',', "--input_shape=x:-1,3,224,224 --dynamic_batch_size=1,2,4",
     Code::bad_parameter, Code::bad_parameter, Code::no_free_batch, Code::misplaced_batch},
    {"dynamic_image_size", GearKind::image_size, ';',
     "--input_shape=x:1,3,-1,-1 --dynamic_image_size='224,224;448,448'", Code::bad_parameter,
     Code::bad_image_gear, Code::misplaced_image_size, Code::misplaced_image_size},
    {"dynamic_dims", GearKind::dims, ';', "--input_shape='ids:1,-1;mask:1,-1' --dynamic_dims='64,64;128,128'",
     Code::bad_value, Code::bad_parameter, Code::bad_value, Code::bad_value},
};

[[noreturn]] void refuse(const GearFlag& flag, Code code, std::string_view problem) {
  throw Error(code, fmt::format("--{}: {}", flag.name, problem),
              fmt::format("write the gears as in {}", flag.example));
}

// How many numbers a gear needs for these shapes.
size_t gear_length(const GearFlag& flag, std::span<const InputShape> shapes, bool channels_last) {
  size_t total = 0;
  for (const auto& [name, sizes, is_range, ranges] : shapes) {
    const size_t count = std::ranges::count(sizes, -1);
    total += count;
    if (count == 0) continue;
    if (flag.kind == GearKind::batch && (count > 1 || sizes[0] != -1)) {
      refuse(flag, flag.wrong_place, fmt::format("only the first size of \"{}\" may be -1", name));
    }
    const size_t height = channels_last ? 1 : 2;
    if (flag.kind == GearKind::image_size &&
        (count != 2 || sizes.size() != 4 || sizes[height] != -1 || sizes[height + 1] != -1)) {
      refuse(flag, flag.wrong_place,
             fmt::format("\"{}\" must have four sizes, with -1 for just the height and the width", name));
    }
  }
  if (total == 0) refuse(flag, flag.nothing_free, "no size in --input_shape is -1");
  return flag.kind == GearKind::batch ? 1 : flag.kind == GearKind::image_size ? 2 : total;
}

Ints parse_gear(const GearFlag& flag, std::string_view text) {
  Ints gear;
  for (const std::string_view item : split(text, ',')) {
    const std::optional<int32_t> size = number_in<int32_t>(trim(item));
    if (!size) refuse(flag, flag.bad_number, fmt::format("\"{}\" is not a size", item));
    if (*size < 1) refuse(flag, Code::gear_not_positive, fmt::format("the size {} is not positive", *size));
    gear.push_back(*size);
  }
  return gear;
}

const GearFlag* given_flag(const Arguments& given) {
  const auto* flag =
      std::ranges::find_if(gear_flags, [&](const GearFlag& row) { return given.has(row.name); });
  return flag == std::end(gear_flags) ? nullptr : flag;
}

}  // namespace

bool has_gears(const Arguments& given) { return given_flag(given) != nullptr; }

om::Gears parse_gears(const Arguments& given, std::span<const InputShape> shapes) {
  const GearFlag& flag = *given_flag(given);
  const std::string_view format = given["input_format"];
  if (flag.kind == GearKind::image_size && !format.empty() && !is_among(format, "NCHW|NHWC")) {
    refuse(flag, Code::bad_parameter, fmt::format("--input_format must be NCHW or NHWC, not {}", format));
  }
  const size_t length =
      gear_length(flag, shapes, format.empty() ? given["framework"] == "3" : format == "NHWC");

  std::vector<std::string_view> items = split(trim(given[flag.name]), flag.separator);
  if (items.back().empty()) items.pop_back();
  if (items.empty() || items.front().empty()) refuse(flag, Code::no_gears, "it starts with no gear");
  om::Gears gears{.kind = flag.kind};
  std::set<Ints> seen;
  for (const std::string_view item : items) {
    const Ints& gear = gears.values.emplace_back(parse_gear(flag, item));
    if (gear.size() != length)
      refuse(flag, flag.wrong_length, fmt::format("the gear \"{}\" needs {} numbers", item, length));
    if (!seen.insert(gear).second)
      refuse(flag, Code::repeated_gear, fmt::format("the gear \"{}\" comes twice", item));
  }
  if (gears.values.size() < 2) refuse(flag, Code::too_few_gears, "there must be at least two gears");
  constexpr size_t most_gears = 1024;  // the vendor's guide allows 100, or 256 on its newest chip
  if (gears.values.size() > most_gears)
    refuse(flag, Code::bad_value, fmt::format("there can be at most {} gears", most_gears));
  return gears;
}

}  // namespace omforge
