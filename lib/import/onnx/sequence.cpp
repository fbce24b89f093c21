// Sequences and optionals. They resolve while converting, and leave only tensors behind.
#include "import/onnx/node.h"

namespace omforge::onnx {
namespace {

Values identity(SourceNode& n) { return {n.input()}; }

Value* tensor_input(const SourceNode& n, size_t slot) {
  require(n.is_tensor(slot), "input {} must be a tensor", slot);
  return n.input(slot);
}

// A position in the sequence that is the first input. It may count from the end, and be at most `last`.
int64_t position(const SourceNode& n, size_t slot, int64_t last) {
  const int64_t length = std::ssize(n.sequence(0));
  const int64_t given = n.optional_input(slot) != nullptr ? truncate<int64_t>(n.fixed_scalar(slot)) : last;
  require(last >= 0 && given >= -length && given <= last, "there is no position {} in a sequence of {}",
          given, length);
  return given < 0 ? given + length : given;
}

Values sequence_empty(SourceNode& n) { return {n.make_sequence({})}; }
Values sequence_construct(SourceNode& n) { return {n.make_sequence(n.inputs())}; }
Values sequence_length(SourceNode& n) {
  return {n.constant(Weight::of(Ints{std::ssize(n.sequence(0))}, {}))};
}
Values sequence_at(SourceNode& n) { return {n.sequence(0)[position(n, 1, std::ssize(n.sequence(0)) - 1)]}; }

Values sequence_insert(SourceNode& n) {
  Values elements = n.sequence(0);
  elements.insert(elements.begin() + position(n, 2, std::ssize(elements)), tensor_input(n, 1));
  return {n.make_sequence(std::move(elements))};
}

Values sequence_erase(SourceNode& n) {
  Values elements = n.sequence(0);
  elements.erase(elements.begin() + position(n, 1, std::ssize(elements) - 1));
  return {n.make_sequence(std::move(elements))};
}

Values sequence_map(SourceNode& n) {
  const size_t length = n.sequence(0).size();
  std::vector<Values> columns(n.output_count());
  for (size_t i = 0; i < length; ++i) {
    Values arguments = n.inputs();
    for (size_t slot = 0; slot < arguments.size(); ++slot) {
      if (n.is_tensor(slot)) continue;
      require(n.sequence(slot).size() == length, "the sequences differ in length");
      arguments[slot] = n.sequence(slot)[i];
    }
    const Values results = n.inline_graph("body", arguments);
    require(results.size() == columns.size(), "the body has {} outputs, not {}", results.size(),
            columns.size());
    for (size_t slot = 0; slot < results.size(); ++slot) columns[slot].push_back(results[slot]);
  }
  Values outputs;
  for (Values& column : columns) outputs.push_back(n.make_sequence(std::move(column)));
  return outputs;
}

Ints part_sizes(const SourceNode& n, int64_t total) {
  const bool given = n.optional_input(1) != nullptr;
  if (given && n.rank(1) > 0) return n.fixed_input(1).ints();
  const int64_t each = given ? truncate<int32_t>(n.fixed_scalar(1)) : 1;
  require(each > 0 && total / each <= 1 << 20, "cannot split an axis of {} into parts of {}", total, each);
  Ints sizes(total / each, each);
  if (total % each != 0) sizes.push_back(total % each);
  return sizes;
}

Values split_to_sequence(SourceNode& n) {
  const int64_t axis = n.axis(0);
  Ints shape = n.sizes();
  const Ints sizes = part_sizes(n, shape[axis]);
  if (sizes.empty() && shape[axis] == 0) return {n.make_sequence({})};
  Values parts = n.split(n.input(), axis, sizes);
  if (n.optional_input(1) == nullptr && !n.flag("keepdims", true)) {
    shape.erase(shape.begin() + axis);
    for (Value*& part : parts) part = n.reshape(part, shape);
  }
  return {n.make_sequence(std::move(parts))};
}

Values concat_from_sequence(SourceNode& n) {
  Values parts = n.sequence(0);
  if (n.flag("new_axis")) {
    for (Value*& part : parts) {
      Ints sizes = part->type.sizes();
      sizes.insert(sizes.begin() + axis_in(n.integer("axis"), part->type.rank() + 1), 1);
      part = n.reshape(part, sizes);
    }
  }
  return {n.concat(std::move(parts), n.integer("axis"))};
}

Values optional(SourceNode& n) { return {n.is_nothing(0) ? n.make_nothing() : n.input()}; }
Values optional_has_element(SourceNode& n) { return {n.scalar(n.is_nothing(0) ? 0 : 1, DType::boolean)}; }

Values optional_get_element(SourceNode& n) {
  require(!n.is_nothing(0), "the optional is empty");
  return {n.input()};
}

constexpr bool takes_sequences = true;

constexpr Importer importers[] = {
    {"ConcatFromSequence", concat_from_sequence, takes_sequences},
    {"Identity", identity, takes_sequences},
    {"Optional", optional, takes_sequences},
    {"OptionalGetElement", optional_get_element, takes_sequences},
    {"OptionalHasElement", optional_has_element, takes_sequences},
    {"SequenceAt", sequence_at, takes_sequences},
    {"SequenceConstruct", sequence_construct},
    {"SequenceEmpty", sequence_empty},
    {"SequenceErase", sequence_erase, takes_sequences},
    {"SequenceInsert", sequence_insert, takes_sequences},
    {"SequenceLength", sequence_length, takes_sequences},
    {"SequenceMap", sequence_map, takes_sequences},
    {"SplitToSequence", split_to_sequence},
};

}  // namespace

std::span<const Importer> sequence_importers() { return importers; }

}  // namespace omforge::onnx
