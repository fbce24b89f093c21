#include "driver/modes/single_op_graph.h"

#include "exec/builder.h"
#include "om/model_file.h"

namespace omforge {
namespace {

AttrValue value_of(const pb::AttrEntry& attr) {
  const pb::AttrDef& def = attr.value();
  const pb::AttrList& list = def.list();
  if (def.has_i()) return def.i();
  if (def.has_f()) return def.f();
  if (def.has_b()) return def.b();
  if (def.has_s()) return def.s();
  if (list.val_type() == pb::AttrList::VT_LIST_INT) return Ints(list.i().begin(), list.i().end());
  if (list.val_type() == pb::AttrList::VT_LIST_STRING) return Strings(list.s().begin(), list.s().end());
  const std::optional<DType> dtype = def.has_dt() ? find_dtype(&DTypeInfo::api, def.dt()) : std::nullopt;
  support(dtype.has_value(), "the value of the attribute {} is not supported", attr.key());
  return *dtype;
}

bool is_set(const SingleOp& op, std::string_view name) {
  const auto found = std::ranges::find(op.attrs, name, &pb::AttrEntry::key);
  return found != op.attrs.end() && found->value().b();
}

void need_inputs(const Values& inputs, size_t count) {
  require(inputs.size() == count && std::ranges::count(inputs, nullptr) == 0, "it takes {} inputs", count);
}

// As on the matrix unit, only the result is rounded.
Value* gemm(Builder& builder, const SingleOp& op, Values in) {
  need_inputs(in, 5);
  for (Value*& input : in) input = builder.cast(input, DType::f32);
  Value* const product =
      builder.add("MatMulV2", {in[0], in[1]},
                  {{"transpose_x1", is_set(op, "transpose_a")}, {"transpose_x2", is_set(op, "transpose_b")}});
  Value* const sum =
      builder.add("Add", {builder.add("Mul", {product, in[3]}), builder.add("Mul", {in[2], in[4]})});
  return builder.cast(sum, op.outputs.front().type->dtype);
}

// The entry says how large the result is, so only its place is left to the run.
Value* slice(Builder& builder, const SingleOp& op, const Values& in) {
  need_inputs(in, 3);
  const Ints sizes = op.outputs.front().type->sizes();
  Value* x = in[0];
  require(std::ssize(sizes) == x->type.rank(), "the result has another rank than the input");
  Value* const offsets = builder.cast(in[1], DType::i64);
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (x->type.dims[axis] == sizes[axis]) continue;
    x = builder.gather(
        x, builder.add("Add", {builder.iota(sizes[axis]), builder.slice(offsets, 0, {axis, axis + 1})}),
        axis);
  }
  return x;
}

Values add_operator(Builder& builder, const SingleOp& op, const Values& inputs) {
  if (op.type == "GEMM") return {gemm(builder, op, inputs)};
  if (op.type == "Slice") return {slice(builder, op, inputs)};
  const Op* known = find_op(op.type);
  if (known == nullptr || known->def->kind == Kind::boundary || known->def->kind == Kind::control) {
    throw Error(Code::unsupported_operator, "omforge has no kernel for this operator",
                "convert where the CANN toolkit is installed, with the package of any custom operator");
  }
  const bool reads_images = known->def->kind == Kind::convolution || known->def->kind == Kind::window;
  for (const SingleOp::Port& port : op.inputs) {
    const std::string& origin = om::attr(port.desc.attr(), "origin_format").s();
    support(
        !reads_images || !port.type || port.type->rank() < 4 || origin.starts_with("NC") || origin == "ND",
        "its tensors must be in NCHW or NCDHW, not {}", origin);
  }
  Attrs attrs;
  for (const pb::AttrEntry& attr : op.attrs) attrs.push_back({attr.key(), value_of(attr)});
  return builder.add_multiple(op.type, inputs, std::move(attrs));
}

void need_fixed_sizes(const SingleOp& op) {
  for (const auto* side : {&op.inputs, &op.outputs}) {
    for (const SingleOp::Port& port : *side) {
      if (std::ranges::none_of(port.desc.shape().dim(), [](int64_t dim) { return dim < 0; })) continue;
      throw Error(Code::unsupported_option, "a single operator whose sizes vary needs the vendor's compiler",
                  "write an entry for each shape, or convert where the CANN toolkit is installed");
    }
  }
}

Values add_inputs(Graph& graph, const SingleOp& op) {
  Values inputs;
  int64_t index = 0;
  for (const SingleOp::Port& port : op.inputs) {
    const std::string name = op.input_name(inputs.size());
    if (!port.type) {
      inputs.push_back(nullptr);
    } else if (port.value) {
      const auto bytes = std::make_shared<const std::string>(*port.value);
      inputs.push_back(
          Builder(graph, name).constant({bytes, bytes->data(), port.type->dtype, port.type->sizes()}));
    } else {
      Node& data = add_node(graph, "Data", name, {}, {{"index", index++}});
      graph.set_outputs(data, {{port.type->dtype, port.type->dims}});
      infer_types(data);
      inputs.push_back(data.output());
    }
  }
  return inputs;
}

}  // namespace

Graph single_op_graph(const SingleOp& op) {
  need_fixed_sizes(op);
  if (op.outputs.empty()) throw Error(Code::bad_operator_setting, "it has no output", "add \"output_desc\"");
  Graph graph;
  Builder builder(graph, op.type);
  const Values results = add_operator(builder, op, add_inputs(graph, op));
  support(op.outputs.size() <= results.size(), "omforge computes only {} of its outputs", results.size());
  Values outputs;
  for (const SingleOp::Port& port : op.outputs) {
    Value* const result = results[outputs.size()];
    if (result->type.dims != port.type->dims) {
      throw Error(Code::bad_operator_setting,
                  fmt::format("output {} is described as {}, but the inputs give {}", outputs.size(),
                              to_string(port.type->dims), to_string(result->type.dims)),
                  "correct its shape in \"output_desc\"");
    }
    graph.output_names.push_back({op.type, std::ssize(outputs), port.desc.name()});
    outputs.push_back(builder.cast(result, port.type->dtype));
  }
  add_node(graph, "NetOutput", "Node_Output", outputs, {});
  return graph;
}

std::string single_op_attributes(const SingleOp& op) {
  pb::ModelDef model;
  const auto add = [](om::Attrs& attrs, const std::string& key) -> pb::AttrDef& {
    pb::AttrEntry& entry = *attrs.Add();
    entry.set_key(key);
    return *entry.mutable_value();
  };
  const auto add_to_model = [&](const std::string& key) -> auto& {
    return add(*model.mutable_attr(), "ATTR_MODEL_" + key);
  };
  const auto add_tensors = [&](const std::string& key, const std::vector<SingleOp::Port>& ports) {
    pb::AttrList& list = *add_to_model(key).mutable_list();
    list.set_val_type(pb::AttrList::VT_LIST_TENSOR);
    for (const SingleOp::Port& port : ports) {
      pb::TensorDescriptor& desc = *list.add_t()->mutable_desc() = port.desc;
      if (!port.value) continue;
      add(*desc.mutable_attr(), "is_const").set_b(true);
      pb::TensorDef& value = *add(*desc.mutable_attr(), "value").mutable_t();
      *value.mutable_desc() = port.desc;
      value.set_data(*port.value);
    }
  };
  add_to_model("OP_TYPE").set_s(op.type);
  add_tensors("TENSOR_INPUTS", op.inputs);
  add_tensors("TENSOR_OUTPUTS", op.outputs);
  for (const pb::AttrEntry& attr : op.attrs) add_to_model(attr.key()) = attr.value();
  return model.SerializeAsString();
}

}  // namespace omforge
