// The grammar of ranges: name:1~8,3,-1;other:1, with or without brackets around the sizes.
#include "driver/flags/input_shape.h"
#include "support/number.h"
#include "support/text.h"

namespace omforge {

std::vector<InputShape> parse_input_ranges(std::string_view flag, std::string_view text) {
  const bool bracketed = flag == "input_shape_range";
  const std::string example = fmt::format("write each size as N, as LOW~HIGH, or as -1 for any: --{}='{}'",
                                          flag, bracketed ? "image:[1~8,3,224,-1]" : "image:1~8,3,224,-1");
  const std::string plain = without_slips(text);
  std::vector<InputShape> shapes;
  for (const std::string_view item : split(plain, ';')) {
    const auto need = [&](bool holds, Code code, std::string_view problem) {
      if (!holds)
        throw Error(bracketed ? Code::bad_range : code,
                    fmt::format("in --{}, \"{}\" {}", flag, item, problem), example);
    };
    const size_t colon = item.rfind(':');
    need(colon != std::string_view::npos && !trim(item.substr(0, colon)).empty(), Code::bad_shape_syntax,
         "lacks a name and a colon");
    const std::string_view sizes = trim(item.substr(colon + 1));
    need(sizes.find_first_not_of("0123456789 ,~-") == std::string_view::npos, Code::bad_shape_syntax,
         "has something other than sizes");
    InputShape& shape =
        shapes.emplace_back(InputShape{.name = std::string(trim(item.substr(0, colon))), .is_range = true});
    for (const std::string_view size : sizes.empty() ? std::vector<std::string_view>{} : split(sizes, ',')) {
      const std::vector<std::string_view> ends = split(size, '~');
      need(ends.size() == 1 || ends.size() == 2, Code::bad_range, "has a size that is not N or LOW~HIGH");
      const auto low = number_in<int64_t>(trim(ends.front()));
      const auto high = number_in<int64_t>(trim(ends.back()));
      need(low && high, Code::bad_range, "has a size that is not a whole number of 64 bits");
      const bool any = ends.size() == 1 && *low < 0;
      need(any || (*low >= 0 && *high >= 0), Code::bad_range, "has a range with a negative end");
      need(*low <= *high, Code::bad_range, "has a range that ends below its start");
      const Bounds bounds =
          any ? Bounds{0, Dim::unlimited} : Bounds{*low, std::clamp(Dim::unlimited, *low, *high)};
      shape.sizes.push_back(bounds.low == bounds.high ? bounds.low : -1);
      shape.ranges.push_back(bounds);
    }
  }
  return shapes;
}

}  // namespace omforge
