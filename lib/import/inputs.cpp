#include "import/inputs.h"

#include <unordered_map>
#include <unordered_set>

#include "support/error.h"
#include "support/text.h"

namespace omforge {
namespace {

Ints usual_picture(bool channels_last) { return channels_last ? Ints{1, 224, 224, 3} : Ints{1, 3, 224, 224}; }

// A flag to paste: what the user gave where it fits, else the model's sizes, else a guess.
std::string example_flag(std::span<const DeclaredInput> declared, std::span<const InputShape> given) {
  const auto item = [&](const DeclaredInput& input) {
    const auto own = std::ranges::find(given, input.name, &InputShape::name);
    const Dims dims = input.dims.value_or(Sizes(usual_picture(input.channels_last)));
    const bool is_picture = dims.size() == 4;
    const bool channels_last = is_picture && !dims[1].known() && (input.channels_last || dims[3].known());
    const Ints usual = is_picture ? usual_picture(channels_last) : Ints(dims.size(), 1);
    // A mask most likely has the sizes that were given for its tokens.
    const auto alike = std::ranges::find_if(given, [&](const InputShape& other) {
      return other.sizes.size() == dims.size() && std::ranges::count(other.sizes, -1) == 0;
    });
    Ints sizes = alike != given.end() ? alike->sizes : usual;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].known()) sizes[axis] = dims[axis].value();
    }
    if (own != given.end() && !own->is_range && (!input.dims || own->sizes.size() == dims.size()))
      sizes = own->sizes;
    return input.name + ":" + join(sizes, ",");
  };
  return shell_word("--input_shape=" + join(declared, ";", item));
}

// Each axis has a symbol of its own. Exporters give one name to sizes that differ, and runtimes let that
// pass.
Dims dims_within(const std::string& input, std::span<const Bounds> ranges) {
  Dims dims;
  for (const Bounds& range : ranges)
    dims.push_back(Dim::symbol(fmt::format("{}[{}]", input, dims.size()), range));
  return dims;
}

std::string shown(const DeclaredInput& input) {
  return fmt::format("\"{}\" {}", input.name, input.dims ? to_string(*input.dims) : "of unknown rank");
}

}  // namespace

std::vector<Dims> resolve_inputs(std::span<const DeclaredInput> declared, std::span<const InputShape> given,
                                 const std::function<bool(std::string_view)>& is_inner) {
  const auto refuse = [&](Code code, std::string what) {
    throw Error(code, std::move(what),
                fmt::format("give the sizes that you need, as in {}", example_flag(declared, given)));
  };
  std::unordered_set<std::string_view> names;
  for (const DeclaredInput& input : declared) names.insert(input.name);
  std::unordered_map<std::string_view, const InputShape*> shapes;
  for (const InputShape& shape : given) {
    shapes.emplace(shape.name, &shape);
    if (names.contains(shape.name)) continue;
    const bool inner = is_inner(shape.name);
    refuse(inner ? Code::not_an_input : Code::unknown_name,
           fmt::format("--input_shape names \"{}\", which is {}; its inputs are {}", shape.name,
                       inner ? "inside the model" : "not in the model", join(declared, ", ", shown)));
  }

  const bool with_ranges = std::ranges::any_of(given, &InputShape::is_range);
  std::vector<Dims> result;
  for (const DeclaredInput& input : declared) {
    const InputShape* shape = shapes[input.name];
    if (shape == nullptr) {
      if (!input.dims || !(with_ranges || all_known(*input.dims)))
        refuse(Code::bad_value, fmt::format("the input {} has no fixed shape", shown(input)));
      std::vector<Bounds> ranges;
      for (const Dim& dim : *input.dims) ranges.push_back(dim.bounds());
      result.push_back(dims_within(input.name, ranges));
    } else if (input.dims && input.dims->size() != shape->sizes.size()) {
      refuse(with_ranges ? Code::range_rank_differs : Code::bad_value,
             fmt::format("--input_shape gives {} sizes for the input {}", shape->sizes.size(), shown(input)));
    } else {
      const Dims& dims =
          result.emplace_back(with_ranges ? dims_within(input.name, shape->ranges) : Sizes(shape->sizes));
      for (size_t axis = 0; input.dims && axis < dims.size(); ++axis) {
        const Dim& own = (*input.dims)[axis];
        if (dims[axis].known() || !own.known() ||
            clamped(own, shape->ranges[axis].low, shape->ranges[axis].high) == own)
          continue;
        refuse(Code::size_out_of_range,
               fmt::format("the range of axis {} leaves out the size that the input {} has there", axis,
                           shown(input)));
      }
    }
  }
  return result;
}

}  // namespace omforge
