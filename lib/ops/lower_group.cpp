// A group as one instruction. Each member is lowered by its own operator, for values of a tile's size.
#include "core/group.h"
#include "ops/group.h"
#include "ops/lowering.h"

namespace omforge {
namespace {

using Port = Group::Port;

// A tile of this many elements stays in the first cache, and makes a member's start-up cheap beside its work.
constexpr int64_t tile_elements = 2048;

template <class T>
void append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(clean_bytes(value).data()), sizeof value);
}

class GroupLowering {
 public:
  GroupLowering(const Node& node, Lowering& out)
      : node_(node), out_(out), members_(members_of(node)), in_tile_(node.members->value_count()) {}

  void run() {
    if (is_chain(members_))
      lay_out_chain();
    else
      lay_out_stored();
    Lowering(body_, [&](const Value& value) { return Address{0, places_[value.id]}; }).graph(tile_);
    emit();
  }

 private:
  int64_t room() const { return group_.tile_rows * group_.tile_columns; }

  Address outer_address(const Value& stand_in) const {
    return out_.address_of(*node_.input(stand_in.producer->attr<int64_t>("index")));
  }

  Value* place(Node& node, DType dtype, const Ints& sizes) {
    tile_.set_outputs(node, {Type::of(dtype, sizes)});
    places_.push_back(group_.member_scratch);
    group_.member_scratch += round_up(node.output()->type.byte_size(), scratch_alignment);
    return node.output();
  }

  Value* add_input(Port port, const Ints& sizes) {
    static const Op& data = *find_op("Data");
    Value* const value = place(tile_.add(data, "", {}), port.dtype, sizes);
    port.place = places_[value->id];
    ports_.push_back(port);
    return value;
  }

  // `read` brings an input from outside into the tile.
  template <class Read>
  void add_member(const Node& member, const Ints& sizes, const Read& read) {
    Values inputs;
    for (const Value* input : member.inputs())
      inputs.push_back(input->producer->is("Data") ? read(*input, inputs.size()) : in_tile_[input->id]);
    Node& twin = tile_.add(*member.op, "", inputs);
    twin.attrs = member.attrs;
    if (kind_of(member) == Kind::reduce) twin.set_attr("axes", reduced_axes_of(member));
    in_tile_[member.output()->id] = place(twin, member.output()->type.dtype, sizes);
  }

  void add_output(const Value& output, Port port) {
    port.use = Port::Use::write;
    port.address = out_.address_of(output);
    port.place = places_[in_tile_[node_.members->outputs()[output.index]->id]->id];
    ports_.push_back(port);
  }

  Port chain_port(const Type& type, size_t members) const {
    const std::optional<CellMap> map = map_cells(type, std::span(members_).first(members));
    require(map.has_value(), "its reshapes cannot be tiled");
    return {.dtype = type.dtype, .columns = map->columns, .rows = map->rows};
  }

  void add_head(const Node& head) {
    // It writes nothing, so any address will do for its result.
    Lowering lowering(head_, [&](const Value& value) {
      return value.producer == &head ? out_.address_of(*node_.output()) : outer_address(value);
    });
    def_of(head).lower(head, lowering);
    ensure(head_instruction().size() == std::ssize(head_.instructions()), "a head is not one instruction");
    group_.tile_rows = 1;  // it delivers cells in shapes of its own
    group_.tile_columns = std::min(head.output()->type.size(), tile_elements);
    Port result = chain_port(head.output()->type, 1);
    result.use = Port::Use::head;
    in_tile_[head.output()->id] = add_input(result, {room()});
  }

  void size_tile(int64_t cells) {
    group_.tile_columns = ceil_div(group_.columns, ceil_div(group_.columns, cells));
    group_.tile_rows = std::min(group_.rows, cells / group_.tile_columns);
  }

  void lay_out_chain() {
    const Node& first = *members_.front();
    group_.columns = first.output()->type.dims[column_axis(first)].value();
    group_.rows = first.output()->type.size() / group_.columns;
    const bool has_head = can_be_head(first);
    if (has_head)
      add_head(first);
    else
      size_tile(tile_elements);

    for (size_t i = has_head ? 1 : 0; i < members_.size(); ++i) {
      const Node& member = *members_[i];
      if (only_renumbers(member)) {
        in_tile_[member.output()->id] = in_tile_[members_[i - 1]->output()->id];
        continue;
      }
      add_member(member, {room()}, [&](const Value& input, size_t slot) {
        const bool single = input.type.size() == 1 && slot > 0;
        Port port = single ? Port{Port::Use::read_once, input.type.dtype}
                           : chain_port(broadcast_type(member, slot), i + 1);
        port.address = outer_address(input);
        return add_input(port, {single ? 1 : room()});
      });
    }
    add_output(*node_.output(), chain_port(node_.output()->type, members_.size()));
  }

  // The stored sizes of a value as a member that has `rank` axes sees them.
  static Ints seen_sizes(const Value& value, size_t rank) {
    Ints sizes = value.type.stored_sizes();
    if (sizes.size() < rank) sizes.insert(sizes.begin(), rank - sizes.size(), 1);
    return sizes;
  }

  static size_t stored_rank(const Node& member) { return member.output()->type.stored_sizes().size(); }

  // The columns are the last leading axes, as far back as every tensor runs straight through them.
  int64_t first_column_axis() const {
    int64_t first = 0;
    for (const Node* member : members_) {
      const size_t rank = stored_rank(*member);
      for (const Value* input : member->inputs()) {
        if (!input->producer->is("Data")) continue;
        const Ints sizes = seen_sizes(*input, rank);
        std::optional<bool> repeats;
        for (int64_t axis = std::ssize(cells_) - 1; axis >= first; --axis) {
          if (cells_[axis] == 1) continue;
          if (repeats && *repeats != (sizes[axis] == 1)) first = axis + 1;
          repeats = sizes[axis] == 1;
        }
      }
    }
    return first;
  }

  Port stored_port(DType dtype, const Ints& sizes) const {
    const Ints strides = broadcast_strides(sizes, sizes.size());
    Port port{.dtype = dtype, .depth = element_count(std::span(sizes).subspan(cells_.size()))};
    if (element_count(sizes) == port.depth) port.use = Port::Use::read_once;
    for (int64_t axis = 0; axis < std::ssize(cells_); ++axis) {
      if (axis < first_column_)
        port.rows.add({cells_[axis], {strides[axis]}});
      else if (cells_[axis] > 1)
        port.columns.stride = strides[axis];
    }
    return port;
  }

  // The rank stays, so that the members' attributes keep their meaning.
  Ints tile_sizes(Ints sizes, int64_t cells) const {
    std::fill_n(sizes.begin(), cells_.size(), 1);
    if (!cells_.empty()) sizes[0] = cells;
    return sizes;
  }

  void choose_tile(int64_t leading) {
    cells_ = members_.front()->output()->type.stored_sizes();
    cells_.resize(leading);
    first_column_ = first_column_axis();
    group_.rows = element_count(std::span(cells_).first(first_column_));
    group_.columns = element_count(cells_) / group_.rows;
    int64_t deepest = 1;
    for (const Node* member : members_) {
      const int64_t elements = std::max(member->output()->type.size(), member->input_type(0).size());
      deepest = std::max(deepest, elements / element_count(cells_));
    }
    size_tile(std::max<int64_t>(tile_elements / deepest, 1));
  }

  void lay_out_stored() {
    const std::optional<int64_t> leading = leading_axes(members_);
    require(leading.has_value(), "its members' layouts differ");
    choose_tile(*leading);
    for (const Node* member : members_) {
      const Ints result = member->output()->type.stored_sizes();
      add_member(*member, tile_sizes(result, room()), [&](const Value& input, size_t) {
        const Ints sizes = seen_sizes(input, result.size());
        // Members of another rank line the same input up differently.
        Value*& loaded = in_tile_[input.id];
        if (loaded != nullptr && loaded->type.rank() == std::ssize(sizes)) return loaded;
        Port port = stored_port(input.type.dtype, sizes);
        port.address = outer_address(input);
        return loaded = add_input(port, tile_sizes(sizes, port.use == Port::Use::read_once ? 1 : room()));
      });
    }
    for (const Value& output : node_.outputs)
      add_output(output, stored_port(output.type.dtype, output.type.stored_sizes()));
  }

  const Instruction& head_instruction() const {
    return instruction_at(reinterpret_cast<const std::byte*>(head_.bytes().data()), sizeof(ProgramHeader));
  }

  Work work() const {
    auto tile_cost = static_cast<int64_t>(body_.needs().cost);
    for (const Port& port : ports_) {
      if (port.use != Port::Use::read_once) tile_cost += 2000 + room() * port.depth * 4;
    }
    const int64_t tiles =
        ceil_div(group_.rows, group_.tile_rows) * ceil_div(group_.columns, group_.tile_columns);
    if (ports_.front().use != Port::Use::head) return {tiles, tile_cost, group_.head_scratch};
    const Work head = head_instruction().work;
    const int64_t filled = ceil_div(group_.rows * group_.columns, room());
    return {head.units, head.unit_cost + ceil_div(filled * tile_cost, head.units),
            group_.head_scratch + head.scratch_bytes};
  }

  void emit() {
    group_.port_count = std::ssize(ports_);
    group_.head_scratch = group_.member_scratch + round_up(body_.needs().scratch_bytes, scratch_alignment);
    std::string bytes;
    bytes.reserve(sizeof group_ + ports_.size() * sizeof(Port) + head_.bytes().size() + body_.bytes().size());
    append(bytes, group_);
    for (const Port& port : ports_) append(bytes, port);
    bytes.append(head_.instructions()).append(body_.instructions());
    out_.emit(Group::kernel_number, work(), bytes, {});
  }

  const Node& node_;
  Lowering& out_;
  const std::vector<const Node*> members_;

  Group group_;
  std::vector<Port> ports_;
  Program head_, body_;

  Graph tile_;      // the members again, on values of a tile's size
  Ints places_;     // of those values
  Values in_tile_;  // by the members' values

  // Unless they are a chain: the sizes of the leading axes, and which of them are columns.
  Ints cells_;
  int64_t first_column_ = 0;
};

}  // namespace

void lower_group(const Node& node, Lowering& out) { GroupLowering(node, out).run(); }

}  // namespace omforge
