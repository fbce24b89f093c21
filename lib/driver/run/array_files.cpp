#include "driver/run/array_files.h"

#include <set>

#include "exec/run.h"
#include "ops/aipp.h"
#include "support/config_file.h"
#include "support/mapped_file.h"
#include "support/number.h"
#include "support/text.h"
#include "tensor/npy.h"
#include "tensor/npz.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(std::string what, std::string fix) {
  throw Error(Code::bad_value, std::move(what), std::move(fix));
}

std::string shown(const Slots& slots) {
  return join(slots, ", ", [](const Slot& slot) { return slot.name + " " + slot.type.str(); });
}

// An array, or a file that needs a slot to become one.
struct Contents {
  std::string slot;
  fs::path path;
  std::optional<Tensor> array;
  std::shared_ptr<const MappedFile> raw;
};

Tensor read_numbers(const fs::path& path) {
  std::vector<double> numbers;
  for (std::string& line : config_lines(path)) {
    std::ranges::replace(line, '\t', ' ');
    for (const std::string_view word : split(line, ' ')) {
      if (trim(word).empty()) continue;
      const auto number = number_in<double>(trim(word));
      if (!number) refuse(fmt::format(R"("{}" holds "{}")", path.string(), word), "write only numbers there");
      numbers.push_back(*number);
    }
  }
  const Tensor tensor(DType::f64, {std::ssize(numbers)});
  std::ranges::copy(numbers, reinterpret_cast<double*>(tensor.data.get()));
  return tensor;
}

std::vector<Contents> open_files(const Sample& sample) {
  std::vector<Contents> all;
  for (const auto& [slot, path] : sample.files) {
    const auto file = MappedFile::open(path);
    if (path.extension() == ".npz") {
      // numpy.savez makes up names of this kind for arrays that are given none.
      for (auto& [name, tensor] : read_npz(path))
        all.push_back({name.starts_with("arr_") ? slot : name, path, std::move(tensor)});
    } else if (path.extension() == ".txt") {
      all.push_back({slot, path, read_numbers(path)});
    } else if (path.extension() == ".npy" || is_npy(file->bytes())) {
      all.push_back({slot, path, parse_npy(file->bytes(), path.string())});
    } else {
      all.push_back({slot, path, std::nullopt, file});
    }
  }
  return all;
}

// Those with names take their slots, and the others fill the rest in order.
std::vector<Contents> in_order(std::vector<Contents> given, const Slots& slots, std::string_view kind) {
  if (given.size() != slots.size()) {
    refuse(fmt::format("the model has {} {}(s), but {} were given", slots.size(), kind, given.size()),
           "give one array for each of: " + shown(slots));
  }
  std::ranges::stable_partition(given, [](const Contents& one) { return !one.slot.empty(); });
  std::vector<Contents> ordered(slots.size());
  for (Contents& one : given) {
    size_t place = 0;
    while (place < slots.size() &&
           !(ordered[place].path.empty() && (one.slot.empty() || one.slot == slots[place].name)))
      ++place;
    if (place == slots.size()) {
      refuse(fmt::format(R"("{}" is given twice, or is no {} of the model)", one.slot, kind),
             "give one array for each of: " + shown(slots));
    }
    ordered[place] = std::move(one);
  }
  return ordered;
}

// The shape that so many elements have in a slot. One size that is not fixed can be worked out.
std::optional<Ints> shape_in(const Slot& slot, int64_t count) {
  if (slot.may_be_shorter) return Ints{count};
  Ints sizes;
  for (const Dim& dim : slot.type.dims) sizes.push_back(dim.known() ? dim.value() : 1);
  const int64_t fixed = element_count(sizes);
  const auto free = std::ranges::find_if_not(slot.type.dims, &Dim::known);
  const auto free_count = std::ranges::count(slot.type.dims, false, &Dim::known);
  if (free_count == 1 && fixed > 0) sizes[free - slot.type.dims.begin()] = count / fixed;
  return free_count <= 1 && element_count(sizes) == count ? std::optional(sizes) : std::nullopt;
}

bool is_shapeless(const Contents& contents) { return contents.raw || contents.path.extension() == ".txt"; }

std::optional<Ints> shape_in(const Slot& slot, const Contents& contents) {
  if (!is_shapeless(contents)) return contents.array->dims;
  if (contents.array) return shape_in(slot, contents.array->size());
  const int64_t bytes = std::ssize(contents.raw->bytes());
  const int64_t width = size_of(slot.type.dtype);
  return bytes % width == 0 ? shape_in(slot, bytes / width) : std::nullopt;
}

Tensor as_array(const Contents& contents, DType raw_dtype, const Ints& sizes) {
  Tensor tensor = contents.array ? *contents.array : Tensor(raw_dtype, sizes);
  tensor.dims = sizes;
  if (contents.raw)
    contents.raw->bytes().copy(reinterpret_cast<char*>(tensor.data.get()), tensor.byte_size());
  return tensor;
}

std::string length_of(const Contents& contents) {
  return contents.raw
             ? fmt::format("\"{}\" has {} bytes", contents.path.string(), contents.raw->bytes().size())
             : fmt::format("\"{}\" has {} numbers", contents.path.string(), contents.array->size());
}

}  // namespace

std::vector<const Graph*> gears_of(const Graph& graph) {
  const Node* const choice = gear_switch(graph);
  if (choice == nullptr) return {&graph};
  std::vector<const Graph*> gears;
  gears.reserve(choice->subgraphs.size());
  for (const Graph& gear : choice->subgraphs) gears.push_back(&gear);
  return gears;
}

std::vector<Slots> input_slots(const Graph& graph, std::span<const InputShape> shapes) {
  std::vector<const Value*> ports = graph.inputs();
  if (const Node* choice = gear_switch(graph)) std::erase(ports, choice->input(0)->producer->input(0));
  std::vector<Slots> gears;
  for (const Graph* gear : gears_of(graph)) {
    Slots& slots = gears.emplace_back();
    for (const Value* input : gear->inputs()) {
      const Node* aipp = aipp_reading(*input);
      slots.push_back({ports.at(slots.size())->producer->name, Type{input->type.dtype, input->type.dims},
                       aipp != nullptr && aipp->input(1)->constant() == nullptr});
    }
  }
  const std::string choices = join(gears, "; ", shown);
  for (const InputShape& shape : shapes) {
    const Dims dims(shape.sizes.begin(), shape.sizes.end());
    const auto slot_in = [&](Slots& slots) { return std::ranges::find(slots, shape.name, &Slot::name); };
    std::erase_if(gears, [&](Slots& slots) {
      return slot_in(slots) == slots.end() || !std::ranges::equal(slot_in(slots)->type.dims, dims, may_equal);
    });
    for (Slots& slots : gears) slot_in(slots)->type.dims = dims;
    if (!gears.empty()) continue;
    refuse(fmt::format("the file has no input \"{}\" of the shape {}", shape.name, to_string(dims)),
           "choose among " + choices);
  }
  return gears;
}

std::vector<Tensor> read_inputs(const Sample& sample, std::span<const Slots> gears) {
  const std::vector<Contents> given = in_order(open_files(sample), gears.front(), "input");
  std::set<std::vector<Ints>> readings;
  for (const Slots& slots : gears) {
    std::vector<Ints> shapes;
    for (size_t i = 0; i < slots.size(); ++i) {
      if (const std::optional<Ints> shape = shape_in(slots[i], given[i])) shapes.push_back(*shape);
    }
    if (shapes.size() == slots.size()) readings.insert(shapes);
  }
  if (readings.size() != 1) {
    std::vector<Contents> shapeless;
    std::ranges::copy_if(given, std::back_inserter(shapeless), is_shapeless);
    refuse(fmt::format("{}, which fits {} of the model's shapes", join(shapeless, " and ", length_of),
                       readings.empty() ? "none" : "several"),
           "give .npy files, or raw ones and --input_shape, for " + join(gears, "; or ", shown));
  }
  std::vector<Tensor> arrays;
  arrays.reserve(given.size());
  for (size_t i = 0; i < given.size(); ++i)
    arrays.push_back(as_array(given[i], gears.front()[i].type.dtype, (*readings.begin())[i]));
  return arrays;
}

std::vector<Tensor> read_outputs(const Sample& sample, const Slots& slots) {
  std::vector<Tensor> arrays;
  for (const Contents& given : in_order(open_files(sample), slots, "output")) {
    const Type& type = slots[arrays.size()].type;
    const int64_t count =
        given.raw ? std::ssize(given.raw->bytes()) / size_of(type.dtype) : given.array->size();
    if (is_shapeless(given) && count < type.size()) {
      refuse(fmt::format("{}, too few for {}", length_of(given), shown({slots[arrays.size()]})),
             "give the outputs that these inputs led to");
    }
    // Devices and other runtimes differ in their axes of size 1.
    Ints own = given.array ? given.array->dims : Ints{};
    Ints wanted = type.sizes();
    std::erase(own, 1);
    std::erase(wanted, 1);
    arrays.push_back(is_shapeless(given) || own == wanted ? as_array(given, type.dtype, type.sizes())
                                                          : *given.array);
  }
  return arrays;
}

}  // namespace omforge
