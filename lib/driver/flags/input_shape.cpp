#include "driver/flags/input_shape.h"

#include <charconv>

#include "support/error.h"
#include "support/text.h"

namespace omforge {
namespace {

bool is_free(std::string_view size) { return trim(size) == "-1" || size.find('~') != std::string_view::npos; }

int64_t parse_size(std::string_view text, std::string_view item, bool with_gears) {
  const auto refuse = [&](Code code, std::string_view problem) {
    throw Error(code, fmt::format("in --input_shape, the size \"{}\" of \"{}\" {}", text, item, problem),
                "give each size as a whole number of 1 or more, as in --input_shape=image:1,3,224,224");
  };
  if (with_gears && text == "-1") return -1;
  if (with_gears && is_free(text)) refuse(Code::range_with_gears, "is a range, which cannot go with gears");
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  if (error == std::errc::result_out_of_range) refuse(Code::dim_too_large, "is too large");
  if (error != std::errc{}) refuse(Code::dim_not_a_number, "is not a number");
  if (end != text.end()) refuse(Code::bad_shape_syntax, "is not a whole number");
  if (size < 1) refuse(Code::dim_not_positive, "is not positive");
  return size;
}

}  // namespace

std::vector<InputShape> parse_input_shapes(std::string_view text, bool with_gears) {
  std::vector<InputShape> shapes;
  for (const std::string_view item : split(text, ';')) {
    if (trim(item).empty()) continue;
    const size_t colon = item.rfind(':');  // names may have colons too
    if (colon == std::string_view::npos) {
      throw Error(
          Code::bad_shape_syntax, fmt::format("in --input_shape, \"{}\" lacks a name and a colon", item),
          "write name:sizes for each input, in quotes if there are several: --input_shape='a:1,3;b:1,8'");
    }
    InputShape& shape = shapes.emplace_back(InputShape{std::string(trim(item.substr(0, colon)))});
    const std::string_view sizes = trim(item.substr(colon + 1));
    if (sizes.empty()) continue;  // a scalar
    for (const std::string_view size : split(sizes, ','))
      shape.sizes.push_back(parse_size(trim(size), item, with_gears));
  }
  return shapes;
}

bool has_free_sizes(std::string_view text) {
  return std::ranges::any_of(split(text, ';'), [](std::string_view item) {
    return std::ranges::any_of(split(item.substr(item.rfind(':') + 1), ','), is_free);
  });
}

std::string without_slips(std::string_view text) {
  std::vector<std::string> items;
  for (const std::string_view item : split(text, ';')) {
    const std::string_view name = item.substr(0, item.rfind(':') + 1);
    const std::string_view sizes = trim(item.substr(name.size()));
    if (!name.empty() && sizes.starts_with('[') && sizes.ends_with(']')) {
      items.push_back(fmt::format("{}{}", name, sizes.substr(1, sizes.size() - 2)));
    } else if (!trim(item).empty()) {
      items.emplace_back(item);
    }
  }
  return join(items, ";");
}

}  // namespace omforge
