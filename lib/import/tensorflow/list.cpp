#include "import/tensorflow/list.h"

#include "import/tensorflow/node.h"
#include "import/tensorflow/scope.h"

namespace omforge::tensorflow {
namespace {

Term blank(SourceNode& n, const Dim& length) { return n.filled({length, 0}, 0, DType::u8); }

// What was never written is zeros, of the shape that the node declares.
Term readable(SourceNode& n, size_t slot, const std::optional<Dims>& element) {
  require(n.rank(slot) > 0, "its input {} is no list", slot);
  if (!is_blank_list(*n.input(slot))) return n.in(slot);
  const auto is_open = [](const Dim& size) { return size == -1; };
  support(element && std::ranges::none_of(*element, is_open), "it reads a list to which nothing was written");
  return n.filled(joined({{n.shape(slot)[0]}, *element}), 0,
                  n.type("element_dtype", n.type("dtype", DType::f32)));
}

// Puts each of the rows in its place.
Term written(SourceNode& n, Term list, Value* places, Term rows, bool may_grow) {
  require(list->type.rank() > 0 && rows->type.rank() > 0, "it needs a list, and rows for it");
  const Dims element = part(rows->type.dims, 1);
  const Term column = n.term(places).reshape({rows.dim(0), 1});
  if (is_blank_list(*list)) {
    const Weight* fixed = places->constant();
    const bool in_order = fixed != nullptr && fixed->ints() == count_up(0, fixed->size());
    if (in_order && (list.dim(0) == rows.dim(0) || (may_grow && list.dim(0) == 0))) return rows;
    list = n.filled(joined({{list.dim(0)}, element}), 0, rows->type.dtype);
  }
  support(std::ranges::equal(part(list->type.dims, 1), element, may_equal),
          "the list's elements differ in shape: {} and {}", to_string(part(list->type.dims, 1)),
          to_string(element));
  Dims pads(2 * list->type.rank(), 0);
  if (may_grow && rows.dim(0) != 0)
    pads[1] = greatest(known_dims(*column.reduce("Max", {0, 1}, false))[0] + 1 - list.dim(0), 0);
  for (int64_t axis = 1; axis < list->type.rank(); ++axis) {  // see filled_list()
    if (list.dim(axis) != rows.dim(axis))
      pads[2 * axis + 1] = rows.dim(axis) * (1 - least(list.dim(axis), 1));
  }
  return n.term(n.pad(list, pads)).then("TensorScatterUpdate", column, rows);
}

Term as_row(Term x) { return x.reshape(joined({{1}, x->type.dims})); }

// All the elements, joined along their first axis.
Term concatenated(Term list) {
  require(list->type.rank() >= 2, "scalars cannot be joined");
  return list.reshape(joined({{list.dim(0) * list.dim(1)}, part(list->type.dims, 2)}));
}

// TensorLists. A shape of -1 says that even the rank is unknown.

Term list_in(SourceNode& n, size_t shape_slot) {
  return readable(n, 0, n.rank(shape_slot) == 1 ? std::optional(n.sizes_in(shape_slot)) : std::nullopt);
}

Values reserve(SourceNode& n) { return {blank(n, n.size_in(1))}; }
Values empty_list(SourceNode& n) { return {blank(n, 0)}; }
Values stack(SourceNode& n) { return {list_in(n, 1)}; }
Values get_items(SourceNode& n) { return {n.gather(list_in(n, 2), n.input(1), 0)}; }
Values concat(SourceNode& n) { return {concatenated(list_in(n, 1))}; }
Values length(SourceNode& n) { return {n.cast(n.dim(n.in(0).dim(0)), DType::i32)}; }

Values set_item(SourceNode& n) {
  return {written(n, n.in(0), n.input(1), as_row(n.in(2)), n.flag("resize_if_index_out_of_bounds"))};
}

Values scatter_into(SourceNode& n) { return {written(n, n.in(0), n.input(2), n.in(1), /*may_grow=*/true)}; }

Values scatter(SourceNode& n) {
  return {written(n, blank(n, greatest(n.size_in(3), 0)), n.input(1), n.in(0), /*may_grow=*/true)};
}

Values resize(SourceNode& n) {
  Dims pads(2 * n.rank(), 0);
  const Dim wanted = n.size_in(1);
  const Dim missing = greatest(wanted - n.in(0).dim(0), 0);
  pads[1] = missing;
  return {n.term(n.pad(n.input(), pads)).slice(0, {0, wanted})};
}

Values push_back(SourceNode& n) {
  const Term row = as_row(n.in(1));
  return {n.concat({is_blank_list(*n.input()) ? filled_list(n, n.input(), row->type) : n.input(), row}, 0)};
}

Values pop_back(SourceNode& n) {
  const Term list = list_in(n, 1);
  return {list.slice(0, {0, -1}), n.gather(list, n.scalar(-1, DType::i32), 0)};
}

// TensorArrays. The "flow" that orders their operators holds the elements, and the handle one of these.
enum Habit { fixed_length, grows, only_joined };

const NodeDef& origin(const Body& body, Edge edge) {
  for (int step = 0; step < most_nesting; ++step) {
    const NodeDef& def = body[edge];
    const bool copies = def.op == "Identity" || def.op == "Enter" || def.op == "Switch";
    if (!copies || def.inputs.empty() || def.inputs[0].node < 0) break;
    edge = def.inputs[0];
  }
  return body[edge];
}

// Whether a tensor is a loop's counter, which goes up in each round.
bool counts_rounds(const Model& model, const Body& body, Edge edge) {
  const auto has_two_inputs = [](const NodeDef& def) {
    return def.inputs.size() == 2 && def.inputs[0].node >= 0 && def.inputs[1].node >= 0;
  };
  const NodeDef& merge = origin(body, edge);
  if (merge.op != "Merge" || !has_two_inputs(merge)) return false;
  const NodeDef& next = body[merge.inputs[1]];
  if (next.op != "NextIteration" || next.inputs.size() != 1 || next.inputs[0].node < 0) return false;
  const NodeDef& sum = origin(body, next.inputs[0]);
  if (!sum.op.starts_with("Add") || !has_two_inputs(sum) || &origin(body, sum.inputs[0]) != &merge)
    return false;
  const std::vector<Bytes> step = origin(body, sum.inputs[1]).attribute("value").texts;
  return !step.empty() && parse_tensor(step[0], model.owner).values.ints() == Ints{1};
}

// An array that a loop writes in order, and that is only joined in the end, is kept joined. Then its elements
// may differ in length, as the boxes that a detector finds do.
std::unordered_set<const NodeDef*> joined_arrays(const Model& model, const Body& body) {
  struct Uses {
    int writes = 0, joins = 0, others = 0;
  };
  std::unordered_map<const NodeDef*, Uses> arrays;
  for (const NodeDef& def : body.nodes) {
    if (!def.op.starts_with("TensorArray") || def.inputs.size() < 2) continue;
    if (def.inputs[0].node < 0 || def.inputs[1].node < 0) continue;
    Uses& uses = arrays[&origin(body, def.inputs[0])];
    const bool in_order = def.op == "TensorArrayWriteV3" && counts_rounds(model, body, def.inputs[1]);
    ++(def.op == "TensorArrayConcatV3" ? uses.joins : in_order ? uses.writes : uses.others);
  }
  std::unordered_set<const NodeDef*> joined;
  for (const auto& [array, uses] : arrays) {
    if (uses.writes == 1 && uses.joins > 0 && uses.others == 0) joined.insert(array);
  }
  return joined;
}

bool is_only_joined(const SourceNode& n) {
  Context& context = n.scope().context();
  const auto [entry, is_new] = context.joined_arrays.try_emplace(&n.scope().body());
  if (is_new) entry->second = joined_arrays(context.model, n.scope().body());
  return entry->second.contains(&n.def());
}

Values array(SourceNode& n) {
  const Habit habit = is_only_joined(n) ? only_joined : n.flag("dynamic_size") ? grows : fixed_length;
  return {n.scalar(habit, DType::i32), blank(n, habit == only_joined ? 0 : n.size_in(0))};
}

Term array_in(SourceNode& n, size_t slot) {
  const NodeDef& maker = origin(n.scope().body(), n.edge(0));
  const std::vector<Bytes> shape = maker.attribute("element_shape").texts;
  const std::optional<Ints> sizes = shape.empty() ? std::nullopt : parse_shape(shape[0]);
  return readable(n, slot, sizes ? std::optional<Dims>(Sizes(*sizes)) : std::nullopt);
}

Values array_write(SourceNode& n) {
  const int64_t habit = n.fixed_integer(0);
  if (habit == only_joined) return {n.concat({n.input(3), n.input(2)}, 0)};
  return {written(n, n.in(3), n.input(1), as_row(n.in(2)), habit == grows)};
}

Values array_scatter(SourceNode& n) {
  return {written(n, n.in(3), n.input(1), n.in(2), n.fixed_integer(0) == grows)};
}
Values array_size(SourceNode& n) { return {n.cast(n.dim(n.in(1).dim(0)), DType::i32)}; }

Values array_read(SourceNode& n) {
  const Term list = array_in(n, 2);
  const Weight* places = n.input(1)->constant();
  const bool all = places != nullptr && n.rank(1) == 1 && list.dim(0) == places->size() &&
                   places->ints() == count_up(0, places->size());
  return {all ? list : n.gather(list, n.input(1), 0)};
}

Values array_concat(SourceNode& n) {
  return {n.fixed_integer(0) == only_joined ? n.in(1) : concatenated(array_in(n, 1))};
}

constexpr Importer importers[] = {
    {"EmptyTensorList", empty_list},
    {"TensorListConcatV2", concat, "tensor lengths"},
    {"TensorListFromTensor", first_input},
    {"TensorListGather", get_items},
    {"TensorListGetItem", get_items},
    {"TensorListLength", length},
    {"TensorListPopBack", pop_back, "output_handle tensor"},
    {"TensorListPushBack", push_back},
    {"TensorListReserve", reserve},
    {"TensorListResize", resize},
    {"TensorListScatterIntoExistingList", scatter_into},
    {"TensorListScatterV2", scatter},
    {"TensorListSetItem", set_item},
    {"TensorListStack", stack},

    {"TensorArrayV3", array, "handle flow"},
    {"TensorArrayConcatV3", array_concat, "value lengths"},
    {"TensorArrayGatherV3", array_read},
    {"TensorArrayReadV3", array_read},
    {"TensorArrayScatterV3", array_scatter},
    {"TensorArraySizeV3", array_size},
    {"TensorArrayWriteV3", array_write},
};

}  // namespace

bool is_blank_list(const Value& value) {
  return value.type.dtype == DType::u8 && value.type.rank() == 2 && value.type.dims[1] == 0;
}

Value* filled_list(Builder& builder, Value* blank, const Type& like) {
  require(like.rank() > 0, "a list turns into a scalar");
  Dims dims = like.dims;
  for (Dim& size : dims) {
    try {
      if (!size.known()) builder.dim(size);
    } catch (const NotFixed&) {
      size = 0;
    }
  }
  dims[0] = blank->type.dims[0];
  return builder.expand(builder.scalar(0, like.dtype), dims);
}

std::span<const Importer> list_importers() { return importers; }

}  // namespace omforge::tensorflow
