#include "om/graph_def.h"

#include <fmt/format.h>

#include <deque>
#include <unordered_set>

#include "ir/flow.h"
#include "om/descriptors.h"
#include "om/encode.h"
#include "om/members.h"
#include "om/notes.h"
#include "om/op_attrs.h"
#include "om/queries.h"
#include "om/weight_files.h"
#include "ops/op.h"
#include "support/text.h"
#include "support/utf8.h"

namespace omforge::om {
namespace {

using Desc = pb::TensorDescriptor;
using pb::OpDef;

size_t slot_count(const std::vector<Port>& ports, size_t used) {
  return !ports.empty() && ports.back().count == Port::repeated ? used : ports.size();
}

// Other nodes are renamed, but applications find an input by its name.
void need_own_name(const std::string& input, std::string_view op_name) {
  if (input == op_name) return;
  throw Error(
      Code::invalid_model,
      fmt::format("the name of the input \"{}\" is {}, so no runtime would load the file", printable(input),
                  input.empty()    ? "empty"
                  : is_utf8(input) ? "another's too"
                                   : "not UTF-8"),
      "rename the input in the model");
}

// A tensor as an op's input or output has it.
struct End {
  std::string_view producer;
  int64_t index = 0;
  std::string_view descriptor;
  std::string more;  // fields of the descriptor that are this end's own
  int64_t offset = 0;
  bool is_constant = false;
};

// Fields added to the end of an encoded message merge into it.
void put_descriptor(Writer& message, int field, const End& end) {
  message.add_bytes_vectored(field, end.descriptor, end.more);
}

class Encoder {
 public:
  Encoder(const Graph& graph, const GraphOptions& options)
      : graph_(graph),
        options_(options),
        plan_(options.plan),
        descriptors_(plan_ != nullptr),
        ends_(graph.value_count()) {}

  GraphDef run() {
    for (parts_.push_back({&graph_, options_.name}); !parts_.empty(); parts_.pop_front()) {
      put_graph();
      result_.graphs.push_back(std::move(bytes_));
    }
    return std::move(result_);
  }

 private:
  struct Part {
    const Graph* graph;
    std::string name;
    const Node* parent = nullptr;
  };

  const Part& part() const { return parts_.front(); }

  void put_graph() {
    const auto& [graph, graph_name, parent] = part();
    bytes_.clear();
    bytes_.reserve(graph->size() * 1536);  // what is not used is not touched
    Writer message(bytes_);
    put(message, pb::GraphDef::kNameFieldNumber, graph_name);
    const Strings names = unique_names(*graph);
    auto name = names.begin();
    for (const Node& node : *graph) {
      for (const Value& output : node.outputs) ends_[output.id] = end_of(output, *name);
      if (node.is("NetOutput") && parent == nullptr && options_.program_op != nullptr)
        put_program_ops(message, names);
      put_node(message, node, *name++);
    }
    if (parent == nullptr) {
      result_.interface = interface_of_graph(graph_, options_.input_format);
      for (const Value* input : graph_.inputs()) {
        need_own_name(input->producer->name, ends_[input->id].producer);
        put(message, pb::GraphDef::kInputFieldNumber, input->producer->name + ":0");
      }
    }
    put_flow(message, pb::GraphDef::kAttrFieldNumber, *std::prev(graph->end()), {FlowPlace::graph});
    if (plan_ != nullptr) {
      AttrWriter attrs(message, pb::GraphDef::kAttrFieldNumber);
      attrs.text("_session_graph_id", "-1_0");
      const bool calls = options_.varies && std::ranges::any_of(*graph, [](const Node& node) {
                           return node.is("PartitionedCall");
                         });
      attrs.flag(notes::partitioned, calls);
      if (options_.varies) attrs.flag(notes::varies, !calls);
    }
  }

  // Subgraphs follow the root as graphs of their own, and are found by name.
  void put_subgraph_names(Writer& op, const Node& node) {
    if (node.is("PartitionedCall")) put(op, OpDef::kSubgraphNameFieldNumber, node.attr<std::string>("f"));
    const std::string prefix = options_.is_part ? options_.name + "/" : "";
    for (size_t i = 0; i < node.subgraphs.size(); ++i) {
      std::string name = node.notes.contains(notes::gear_count)
                             ? fmt::format("Batch_{}", i)
                             : fmt::format("{}{}_{}_{}", prefix, node.op->name, next_id_ - 1, i);
      if (name == options_.name) name += '_';  // the loader would take it for the root
      put(op, OpDef::kSubgraphNameFieldNumber, name);
      parts_.push_back({&node.subgraphs[i], name, &node});
    }
  }

  bool in_file(const Value& value) const {
    return options_.weight_files != nullptr && is_external(*plan_, value);
  }

  End end_of(const Value& value, std::string_view producer) {
    End end{.producer = producer,
            .index = static_cast<int64_t>(value.index),
            .is_constant = value.constant() != nullptr && !in_file(value)};
    end.descriptor = descriptors_.of(value.type, origin_of(value, options_.input_format),
                                     plan_ != nullptr && !options_.varies && plan_->in_tail(value));
    if (plan_ != nullptr) place(end, plan_->offset(value), end.is_constant ? value.type.byte_size() : 0);
    return end;
  }

  static void place(End& end, int64_t offset, int64_t bytes) {
    end.offset = offset;
    if (!end.is_constant) return;
    Writer more(end.more);
    more.add_int64(Desc::kWeightSizeFieldNumber, bytes);
    more.add_int64(Desc::kDataOffsetFieldNumber, offset);
  }

  // The two ends of an edge may differ in these attributes.
  const End& with_flow(const Value& value, const Node& node, FlowPlace place) {
    if (!has_flow_attrs(node)) return ends_[value.id];
    End& own = flow_ends_.emplace_back(ends_[value.id]);
    Writer more(own.more);
    put_flow(more, Desc::kAttrFieldNumber, node, place);
    return own;
  }

  Writer start_op(Writer& message, std::string_view name, std::string_view type) {
    Writer op(message, pb::GraphDef::kOpFieldNumber);
    put(op, OpDef::kNameFieldNumber, name);
    put(op, OpDef::kTypeFieldNumber, type);
    op.add_bool(OpDef::kHasOutAttrFieldNumber, true);
    op.add_int64(OpDef::kIdFieldNumber, next_id_++);
    return op;
  }

  // An absent input is null.
  void put_inputs(Writer& op, const std::vector<const End*>& inputs) {
    for (const End* input : inputs) {
      if (input != nullptr) {
        const fmt::format_int index(input->index);
        op.add_bytes_vectored(OpDef::kInputFieldNumber, input->producer, std::string_view(":"), index);
        put_descriptor(op, OpDef::kInputDescFieldNumber, *input);
      } else {
        put(op, OpDef::kInputFieldNumber, "");
        put(op, OpDef::kInputDescFieldNumber, Descriptors::of_absent_input());
      }
      if (plan_ == nullptr) continue;
      op.add_bool(OpDef::kIsInputConstFieldNumber, input != nullptr && input->is_constant);
      if (input != nullptr) op.add_int64(OpDef::kInputIFieldNumber, input->offset);
    }
  }

  void put_output(Writer& op, const End& output) const {
    put_descriptor(op, OpDef::kOutputDescFieldNumber, output);
    if (plan_ != nullptr) op.add_int64(OpDef::kOutputIFieldNumber, output.is_constant ? 0 : output.offset);
  }

  void put_value(Writer& op, const End& constant, const Weight* inline_data) const {
    AttrWriter(op, OpDef::kAttrFieldNumber).entry("value", [&](Writer& def) {
      Writer tensor(def, pb::AttrDef::kTFieldNumber);
      put_descriptor(tensor, pb::TensorDef::kDescFieldNumber, constant);
      if (inline_data == nullptr) return;
      put(tensor, pb::TensorDef::kDataFieldNumber,
          options_.stand_in ? options_.stand_in(*inline_data) : stored_bytes(*inline_data));
    });
  }

  void put_constant(Writer& op, const Node& node) const {
    const std::string file = options_.store_apart ? options_.store_apart(*node.weight) : "";
    const bool is_inline = plan_ == nullptr && file.empty() && !options_.omit_data;
    put_value(op, ends_[node.output()->id], is_inline ? &*node.weight : nullptr);
    if (file.empty()) return;
    AttrWriter attrs(op, OpDef::kAttrFieldNumber);
    attrs.text("location", file);
    attrs.integer("length", node.weight->byte_size());
  }

  // What the signature alone decides is the same for most nodes of a type, so it is encoded once.
  void put_prototype(const Signature& signature, size_t inputs, size_t outputs) {
    std::string& bytes = prototypes_[{&signature, inputs, outputs}];
    if (bytes.empty()) bytes = encode_prototype(signature, inputs, outputs);
    bytes_ += bytes;
  }

  void put_bytes_of_file(Writer& message, std::string_view op_type, const End& end, const Type& type,
                         std::string_view file, int64_t offset) {
    Writer op = start_op(message, end.producer, op_type);
    put_prototype(*find_op("Const"), 0, 1);
    AttrWriter attrs(op, OpDef::kAttrFieldNumber);
    attrs.text("location", file);
    attrs.integer("offset", offset);
    attrs.integer("length", type.byte_size());
    attrs.integers("shape", type.stored_sizes());
    attrs.any("dtype", type.dtype);
    put_output(op, end);
  }

  void put_file_constant(Writer& message, const Value& value, const End& end) {
    const WeightFiles::Place& place = options_.weight_files->places().at(end.offset);
    const bool is_part_of_one = plan_->one_external_block && options_.program_op != nullptr;
    const bool repeats = is_part_of_one || !external_offsets_.insert(end.offset).second;
    put_bytes_of_file(message, repeats ? repeated_file_constant_type : file_constant_type, end, value.type,
                      place.file, place.offset);
  }

  // The plan leaves its first offset free, which serves as this one's.
  End put_combined_file(Writer& message, std::string_view name) {
    const WeightFiles& files = *options_.weight_files;
    const Type type = Type::of(DType::u8, {files.file_size()});
    const End end{.producer = name, .descriptor = descriptors_.of(type, Format::nd), .offset = external_base};
    put_bytes_of_file(message, file_constant_type, end, type, files.places().begin()->second.file, 0);
    return end;
  }

  void put_node(Writer& message, const Node& node, const std::string& name) {
    if (node.weight && in_file(*node.output()))
      return put_file_constant(message, *node.output(), ends_[node.output()->id]);
    const bool is_aipp_data = part().parent == nullptr && holds_aipp_settings(node);
    Writer op = start_op(message, name,
                         is_aipp_data   ? "AippData"
                         : node.members ? group_type(node)
                                        : node.op->name);
    const size_t input_slots = slot_count(node.op->inputs, node.inputs().size());
    // The vendor's compiler expects every output of the prototype, even those that nothing reads.
    const size_t output_slots =
        plan_ != nullptr ? node.outputs.size() : slot_count(node.op->outputs, node.outputs.size());
    put_prototype(*node.op, input_slots, output_slots);
    AttrWriter attrs(op, OpDef::kAttrFieldNumber);
    for (size_t i = 0; i < node.attrs.size(); ++i) attrs.any(node.op->attrs[i].name, node.attrs[i]);
    put_notes(attrs, node);
    if (node.members) put_members(attrs, node);
    if (plan_ != nullptr && plan_->copies_nothing(node)) put_no_task(attrs, node);
    put_subgraph_names(op, node);

    if (node.is("Data")) {
      put_data_input(op, *node.output());
    } else if (node.is("NetOutput")) {
      put_results(op);
    } else {
      std::vector<const End*> inputs(input_slots);
      for (size_t slot = 0; slot < input_slots; ++slot) {
        if (node.input(slot) != nullptr)
          inputs[slot] = &with_flow(*node.input(slot), node, {FlowPlace::input, slot});
      }
      put_inputs(op, inputs);
    }
    if (node.weight) put_constant(op, node);

    for (const Value& output : node.outputs) {
      const End& end = with_flow(output, node, {FlowPlace::output, output.index});
      if (const auto slot = plan_ != nullptr ? plan_->reused_input(output) : std::nullopt) {
        End reusing = end;
        Writer more(reusing.more);
        more.add_bool(Desc::kReuseInputFieldNumber, true);
        if (*slot > 0) more.add_int64(Desc::kReuseInputIndexFieldNumber, *slot);
        put_output(op, reusing);
      } else {
        put_output(op, end);
      }
    }
    for (size_t slot = node.outputs.size(); slot < output_slots; ++slot) {
      put_output(op, {.descriptor = descriptors_.of({node.output()->type.dtype}, Format::nd)});
    }
  }

  // A Data op's input is what applications are told, so it has the exact size. A raw image is shown with its
  // pixels' dims, even if its bytes are fewer.
  void put_data_input(Writer& op, const Value& value) {
    AttrWriter attrs(op, OpDef::kAttrFieldNumber);
    attrs.integer("data_type", info(value.type.dtype).api);
    if (const Node* parent = part().parent) {  // a branch's first input is the parent's second
      attrs.integer("_parent_node_index",
                    value.producer->attr<int64_t>("index") + (parent->is("While") ? 0 : 1));
    }
    const Ints* shown = note<Ints>(*value.producer, notes::shown_dims);
    std::string exact(descriptors_.of(shown != nullptr ? Type::of(value.type.dtype, *shown) : value.type,
                                      origin_of(value, options_.input_format)));
    if (plan_ != nullptr) Writer(exact).add_int64(Desc::kSizeFieldNumber, buffer_size(value.type));
    put(op, OpDef::kInputFieldNumber, "");
    put(op, OpDef::kInputDescFieldNumber, exact);
  }

  void put_results(Writer& op) {
    const auto& [graph, name, parent] = part();
    const bool is_condition = parent != nullptr && parent->is("While") && graph == parent->subgraphs.data();
    for (size_t i = 0; i < graph->outputs().size(); ++i) {
      End output = with_flow(*graph->outputs()[i], *std::prev(graph->end()), {FlowPlace::input, i});
      Writer more(output.more);
      AttrWriter attrs(more, Desc::kAttrFieldNumber);
      if (parent == nullptr && !options_.is_part)
        attrs.text("_origin_output_tensor_name", graph->output_names[i].tensor);
      else if (!is_condition)
        attrs.integer("_parent_node_index", static_cast<int64_t>(i));
      put_inputs(op, {&output});
      put(op, OpDef::kSrcNameFieldNumber, output.producer);
      op.add_int64(OpDef::kSrcIndexFieldNumber, output.index);
    }
  }

  // The op takes the model's inputs, any external weights and the program. It gives the model's outputs and,
  // as an output that nothing reads, the whole arena: the runtime passes a kernel no other addresses.
  void put_program_ops(Writer& message, const Strings& names) {
    static const Signature signature{program_op_type, {{"x", Port::repeated}}, {{"y", Port::repeated}}};
    std::string& name = result_.program_op_name = "omforge_program";
    while (std::ranges::any_of(names, [&](const std::string& other) { return other.starts_with(name); }))
      name += '_';
    const auto bytes = [&](int64_t count) {
      return descriptors_.of(Type::of(DType::u8, {count}), Format::nd);
    };

    const Range code = options_.program_op->program;
    End program{.producer = made_names_.emplace_back(name + "_code"),
                .descriptor = bytes(code.size()),
                .is_constant = true};
    place(program, code.begin, code.size());
    {
      Writer op = start_op(message, program.producer, "Const");
      put_prototype(*find_op("Const"), 0, 1);
      put_value(op, program, nullptr);
      put_output(op, program);
    }

    std::vector<const End*> inputs;
    for (const Value* input : graph_.inputs()) inputs.push_back(&ends_[input->id]);
    End combined;
    for (const Value* weight : external_blocks(graph_, *plan_)) {
      End& end = plan_->one_external_block ? combined : ends_[weight->id];
      if (plan_->one_external_block) {
        end = put_combined_file(message, made_names_.emplace_back(name + "_weights"));
      } else if (end.producer.empty()) {  // it lies in a subgraph, which this op cannot see into
        end = end_of(*weight, made_names_.emplace_back(fmt::format("{}_weight_{}", name, inputs.size())));
        put_file_constant(message, *weight, end);
      }
      inputs.push_back(&end);
    }
    inputs.push_back(&program);
    result_.program_op_id = next_id_;
    result_.program_address_count = inputs.size() + graph_.outputs().size() + 1;
    Writer op = start_op(message, name, signature.name);
    put_prototype(signature, inputs.size(), graph_.outputs().size() + 1);
    AttrWriter(op, OpDef::kAttrFieldNumber).text("kernelSo", options_.program_op->library_name);
    put_inputs(op, inputs);
    for (const Value* output : graph_.outputs()) put_output(op, ends_[output->id]);
    put_output(op, {.descriptor = bytes(plan_->arena_size - padded_size(0))});
  }

  const Graph& graph_;
  const GraphOptions& options_;
  const MemoryPlan* plan_;
  Descriptors descriptors_;
  std::deque<Part> parts_;  // still to be encoded
  std::string bytes_;       // of the first of those
  std::vector<End> ends_;   // by value
  std::map<std::tuple<const Signature*, size_t, size_t>, std::string> prototypes_;
  std::list<End> flow_ends_;
  std::list<std::string> made_names_;
  std::unordered_set<int64_t> external_offsets_;  // that a FileConstant has
  int64_t next_id_ = 0;
  GraphDef result_;
};

}  // namespace

std::string stored_bytes(const Weight& weight) {
  std::string bytes(weight.byte_size(), '\0');
  weight.write({0, weight.byte_size() / size_of(weight.dtype())}, reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

GraphDef encode_graph(const Graph& graph, const GraphOptions& options) {
  return Encoder(graph, options).run();
}

}  // namespace omforge::om
