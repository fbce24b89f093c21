#include "ops/lowering.h"

#include <cstring>

#include "support/error.h"
#include "support/parallel.h"

namespace omforge {

Program::Program() {
  words_.reserve(64);  // most programs fold a constant or make up a group, and have an instruction or two
  const ProgramHeader header;
  append(&header, sizeof header);
}

void Program::append(const void* data, size_t size) {
  const size_t start = words_.size();
  words_.resize(start + ceil_div(size, 8));
  std::memcpy(words_.data() + start, data, size);
  store(reinterpret_cast<std::byte*>(words_.data()) + offsetof(ProgramHeader, size), std::ssize(bytes()));
}

std::string_view Program::bytes() const {
  return {reinterpret_cast<const char*>(words_.data()), words_.size() * 8};
}

std::string_view Lowering::without_last_zeros(std::span<const unsigned char> bytes) {
  std::string_view rest(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  while (rest.size() >= 8 && load<uint64_t>(rest.end() - 8) == 0) rest.remove_suffix(8);
  return rest.substr(0, rest.find_last_not_of('\0') + 1);
}

void Lowering::emit(uint16_t kernel, const Work& work, std::string_view parameters,
                    const Operands& operands) {
  ensure(operands.size() <= max_operands, "a kernel has too many operands");
  if (work.units == 0) return;
  const Instruction instruction{kernel, static_cast<uint16_t>(operands.size()),
                                static_cast<uint32_t>(round_up(std::ssize(parameters), 8)), work};
  program_.append(&instruction, sizeof instruction);
  Address addresses[max_operands];
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] != nullptr) addresses[i] = address_of_(*operands[i]);
  }
  program_.append(addresses, operands.size() * sizeof(Address));
  program_.append(parameters.data(), parameters.size());
  Program::Needs& needs = program_.needs_;
  needs.scratch_bytes = std::max(needs.scratch_bytes, work.scratch_bytes);
  needs.cost += static_cast<double>(work.units) * static_cast<double>(work.unit_cost);
  needs.dearest_unit = std::max(needs.dearest_unit, work.unit_cost);
}

void Lowering::copy(const Value* to, const Value* from, std::span<const CopyAxis> axes, int64_t to_start,
                    int64_t from_start) {
  const Copy base{to->type.dtype, from->type.dtype, {.start = {to_start, from_start}}};
  const Address target = address_of_(*to), source = address_of_(*from);
  const auto moves_nothing = [&](const Nest<3>& nest) {
    const auto in_step = [](const Loop<3>& loop) { return loop.stride[Copy::dst] == loop.stride[Copy::src]; };
    const int64_t distance = (nest.start[Copy::dst] - nest.start[Copy::src]) * size_of(base.to);
    return base.to == base.from && target.region == source.region &&
           target.offset + distance == source.offset && std::ranges::all_of(nest.loops, in_step);
  };
  for_each_copy(base, axes, [&](const Copy& part) {
    if (!moves_nothing(part.nest)) emit(part, {to, from});
  });
}

void Lowering::copy_all(const Value* to, const Value* from) {
  const Type& type = to->type;
  copy(to, from, {{{type.byte_size() / size_of(type.dtype), {1}, {1}}}});
}

void Lowering::graph(const Graph& graph) {
  const auto lower = [](const Node& node, Lowering& out) {
    located(node, [&] {
      support(def_of(node).lower != nullptr, "its shapes must be fixed");
      def_of(node).lower(node, out);
    });
  };
  // Without jumps an instruction is the same anywhere, so a large graph is lowered in pieces, on all cores.
  constexpr int64_t piece_size = 64;
  std::vector<const Node*> nodes;
  if (std::ssize(graph) > 4 * piece_size && !after_node) {
    for (const Node& node : graph) nodes.push_back(&node);
  }
  if (nodes.empty() ||
      !std::ranges::all_of(nodes, [](const Node* node) { return node->subgraphs.empty(); })) {
    for (const Node& node : graph) {
      lower(node, *this);
      if (after_node) after_node(node);
    }
    return;
  }

  std::vector<Program> pieces(ceil_div(std::ssize(nodes), piece_size));
  parallel_for(std::ssize(pieces), [&](int64_t piece, int) {
    Lowering out(pieces[piece], address_of_);
    for (int64_t i = piece * piece_size; i < std::min((piece + 1) * piece_size, std::ssize(nodes)); ++i)
      lower(*nodes[i], out);
  });
  size_t words = program_.words_.size();
  for (const Program& piece : pieces) words += piece.words_.size();
  if (words > 2 * program_.words_.capacity()) program_.words_.reserve(words);
  Program::Needs& needs = program_.needs_;
  for (const Program& piece : pieces) {
    program_.append(piece.instructions().data(), piece.instructions().size());
    needs.scratch_bytes = std::max(needs.scratch_bytes, piece.needs().scratch_bytes);
    needs.cost += piece.needs().cost;
    needs.dearest_unit = std::max(needs.dearest_unit, piece.needs().dearest_unit);
  }
}

Lowering::Label Lowering::jump(const Jump& jump, const Value* operand) {
  const Label label = here();
  program_.needs_.loops |= jump.target >= 0;
  emit(jump, {operand});
  return label;
}

void Lowering::land(Label jump) {
  const Instruction& instruction = instruction_at(reinterpret_cast<std::byte*>(program_.words_.data()), jump);
  store(const_cast<std::byte*>(instruction.parameters()) + offsetof(Jump, target), here());
}

std::vector<Placement> placements(const Type& type) {
  std::vector<Placement> result(type.rank(), {1});
  const auto follow_on = [&](size_t axis) {
    result[axis - 1].stride = result[axis].stride * type.dims[axis].value();
  };
  if (type.layout.plain()) {
    for (size_t axis = result.size(); axis-- > 1;) follow_on(axis);
    return result;
  }
  const Storage storage = type.storage();
  for (size_t axis = 0; axis < result.size(); ++axis) result[axis] = storage.axis(storage.role(axis));
  for (size_t axis = result.size(); axis-- > 1;) {  // a matrix's leading axes share one role
    if (storage.role(axis - 1) == storage.role(axis)) follow_on(axis);
  }
  return result;
}

std::vector<CopyAxis> copy_axes(const Type& to, const Type& from) {
  const std::vector<Placement> targets = placements(to);
  const std::vector<Placement> sources = placements(from);
  std::vector<CopyAxis> axes;
  axes.reserve(targets.size());
  for (size_t i = 0; i < targets.size(); ++i) axes.push_back({to.dims[i].value(), targets[i], sources[i]});
  return axes;
}

Image image_of(const Type& type) {
  const Ints sizes = type.sizes();
  const std::vector<Placement> axes = placements(type);
  Image image{.dtype = type.dtype,
              .batch = sizes[0],
              .channels = sizes[1],
              .size = {1, 1, 1},
              .batch_stride = axes[0].stride,
              .channel = axes[1]};
  for (size_t axis = 2; axis < sizes.size(); ++axis) {
    image.size[axis + 3 - sizes.size()] = sizes[axis];
    image.stride[axis + 3 - sizes.size()] = axes[axis].stride;
  }
  return image;
}

}  // namespace omforge
