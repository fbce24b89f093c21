#include "om/load.h"

#include <unordered_map>

#include "om/maker.h"
#include "om/members.h"
#include "om/queries.h"
#include "om/weight_files.h"
#include "ops/group.h"
#include "ops/verify.h"

namespace omforge::om {
namespace {

Ints ints_of(const pb::AttrDef& def) { return {def.list().i().begin(), def.list().i().end()}; }

Type varying_type(const pb::TensorDescriptor& desc) {
  Type type{dtype_by(&DTypeInfo::wire, desc.dtype())};
  for (const auto& range : attr(desc.attr(), "shape_range").list_list_int().list_list_i()) {
    require(range.list_i_size() == 2 && range.list_i(0) >= 0, "a range is not a low and a high size");
    const Bounds bounds{range.list_i(0), range.list_i(1) < 0 ? Dim::unlimited : range.list_i(1)};
    type.dims.push_back(Dim::symbol("?", bounds));
  }
  return type;
}

Type type_of(const pb::TensorDescriptor& desc) {
  const Ints sizes = ints_of(attr(desc.attr(), "origin_shape"));
  element_count(sizes);
  Type type = Type::of(dtype_by(&DTypeInfo::wire, desc.dtype()), sizes);
  const std::optional<Format> format = find_format(desc.layout().substr(0, desc.layout().find(':')));
  const std::optional<Format> origin = find_format(attr(desc.attr(), "origin_format").s());
  require(format && origin, "there is no layout {}", desc.layout());
  if (is_blocked(*format)) {
    const int64_t number = attr(desc.attr(), "format_for_int").i();
    type.layout = {*format, *origin, static_cast<int16_t>((1 << (number >> 24 & 0xf)) / 2),
                   std::max(static_cast<int32_t>(number >> 8 & 0xffff), 1)};
  }
  require(Storage::suits(type.layout, sizes) && std::ranges::equal(type.stored_sizes(), desc.shape().dim()),
          "a tensor's stored shape does not follow from {}", type.str());
  return type;
}

AttrValue attr_like(const AttrValue& usual, const pb::AttrDef& def) {
  const auto read = [&]<class T>(const T&) -> AttrValue {
    if constexpr (std::is_same_v<T, int64_t>)
      return def.i();
    else if constexpr (std::is_same_v<T, float>)
      return def.f();
    else if constexpr (std::is_same_v<T, bool>)
      return def.b();
    else if constexpr (std::is_same_v<T, DType>)
      return dtype_by(&DTypeInfo::api, def.dt());
    else if constexpr (std::is_same_v<T, std::string>)
      return def.s();
    else if constexpr (std::is_same_v<T, Strings>)
      return Strings(def.list().s().begin(), def.list().s().end());
    else
      return ints_of(def);
  };
  return std::visit(read, usual);
}

class Loader {
 public:
  explicit Loader(const ModelFile& file) : file_(file) {
    model_.name = file.def().graph(0).name();
    model_.varies = file.varies();
    model_.weights = file.partition(Partition::weights);
    model_.plan.memory_size = attr(file.def().attr(), "memory_size").i();
    require(model_.plan.memory_size >= 0 && model_.plan.memory_size < int64_t{1} << 44,
            "memory_size is out of range");
  }

  LoadedModel run() && {
    for (const pb::GraphDef& graph : file_.def().graph()) unread_[graph.name()] = &graph;
    model_.graph = read_graph(file_.def().graph(0).name(), Graph(), 0);
    verify(model_.graph);
    require(model_.varies || is_fixed(model_.graph), "it has an operator that needs shapes which vary");
    for (const Value* output : model_.graph.outputs())
      require(output->constant() == nullptr, "an output is a constant");
    return std::move(model_);
  }

 private:
  using Sources = std::unordered_map<std::string, Value*>;

  Graph read_graph(const std::string& name, Graph graph, int depth) {
    constexpr int deepest = 256;
    const auto def = unread_.extract(name);
    require(def && depth < deepest, "the graph {} is missing, used twice or nested too deep", name);
    Sources sources(def.mapped()->op_size());
    for (const pb::OpDef& op : def.mapped()->op()) {
      if (op.type() == program_op_type) continue;  // the device's way to run the other ops
      const bool is_group = has_attr(op.attr(), members_attr);
      const std::string_view type = is_group                      ? group_op
                                    : is_file_constant(op.type()) ? "Const"
                                    : is_input(op)                ? "Data"
                                                                  : std::string_view(op.type());
      Node& node = add_node(graph, type, op.name(), inputs_of(op, sources), {});
      located(node, [&] { read_node(op, graph, node); });
      for (Value& output : node.outputs) sources[fmt::format("{}:{}", op.name(), output.index)] = &output;
      if (node.is("PartitionedCall")) continue;  // its graph is a model of its own
      for (const std::string& subgraph : op.subgraph_name())
        node.subgraphs.push_back(read_graph(subgraph, graph.adopt({}), depth + 1));
    }
    return graph;
  }

  Values inputs_of(const pb::OpDef& op, const Sources& sources) const {
    Values inputs;
    int connected = 0;
    for (const std::string& source : op.input()) {
      const auto found = sources.find(source);
      require(source.empty() || found != sources.end(), "the input {} of {} does not exist", source,
              op.name());
      Value* const input = inputs.emplace_back(source.empty() ? nullptr : found->second);
      if (input == nullptr) continue;
      require(connected < op.input_i_size() && op.input_i(connected) == model_.plan.offset(*input),
              "{} does not read {} where it is written", op.name(), source);
      ++connected;
    }
    return inputs;
  }

  void read_external(const pb::OpDef& op, Node& node) {
    const auto path = WeightFiles::path_of(file_.container().path(), attr(op.attr(), "location").s());
    std::shared_ptr<const MappedFile>& file = weight_files_[path];
    if (!file) file = MappedFile::open(path);
    const Type& type = node.output()->type;
    const int64_t offset = attr(op.attr(), "offset").i();
    require(offset >= 0 && offset % block_alignment == 0 &&
                offset <= std::ssize(file->bytes()) - type.byte_size(),
            "\"{}\" does not hold its weights", path.string());
    // Constants with one offset get one address.
    const int64_t size = external_sizes_.try_emplace(op.output_i(0), type.byte_size()).first->second;
    require(node.outputs.size() == 1 && op.output_i(0) >= external_base && size == type.byte_size(),
            "it has no place of its own");
    model_.plan.offsets.push_back(op.output_i(0));
    node.weight =
        std::make_unique<Weight>(file, file->bytes().data() + offset, type.dtype, type.stored_sizes());
  }

  void read_node(const pb::OpDef& op, Graph& graph, Node& node) {
    read_attrs(op, node);
    if (kind_of(node) == Kind::group) read_members(attr(op.attr(), members_attr).bt(), node);
    require(op.output_i_size() == op.output_desc_size() && (op.output_i_size() == 0) == node.is("NetOutput"),
            "its outputs lack offsets");
    Types types;
    for (const pb::TensorDescriptor& desc : op.output_desc())
      types.push_back(model_.varies && has_attr(desc.attr(), "shape_range") ? varying_type(desc)
                                                                            : type_of(desc));
    graph.set_outputs(node, std::move(types));
    if (is_file_constant(op.type())) return read_external(op, node);

    for (Value& output : node.outputs) {
      const bool constant = node.is("Const");
      const int64_t offset =
          constant ? attr(op.attr(), "value").t().desc().data_offset() : op.output_i(output.index);
      const int64_t limit = constant ? std::ssize(model_.weights) : model_.plan.memory_size;
      require((model_.varies && !constant) || (offset >= 0 && offset <= limit - output.type.byte_size()),
              "an output lies outside memory");
      model_.plan.offsets.push_back(offset);

      if (!constant) continue;
      node.weight = std::make_unique<Weight>(file_.container().file(), model_.weights.data() + offset,
                                             output.type.dtype, output.type.stored_sizes());
    }
  }

  const ModelFile& file_;
  LoadedModel model_;
  std::map<std::filesystem::path, std::shared_ptr<const MappedFile>> weight_files_;
  std::map<int64_t, int64_t> external_sizes_;  // by offset
  std::unordered_map<std::string_view, const pb::GraphDef*> unread_;
};

}  // namespace

void read_attrs(const pb::OpDef& op, Node& node) {
  for (size_t i = 0; i < node.attrs.size(); ++i) {
    const std::string_view name = node.op->attrs[i].name;
    if (has_attr(op.attr(), name)) node.attrs[i] = attr_like(node.attrs[i], attr(op.attr(), name));
  }
}

LoadedModel load_model(const ModelFile& file) {
  if (!made_by_omforge(file.def().attr())) {
    throw Error(Code::unsupported_option,
                "this file was made by the vendor's compiler, and only its device can run it",
                "convert the source model with omforge --kernels=none, and run that file");
  }
  try {
    LoadedModel model = Loader(file).run();
    for (size_t index = 1; index < file.container().models().size(); ++index) {
      model.parts.push_back(Loader(file.part(index)).run());
    }
    return model;
  } catch (const Error& error) {
    throw Error(Code::unloadable_model, fmt::format("the file is damaged: {}", error.headline()),
                "convert the model again; omtool check lists the faults");
  }
}

}  // namespace omforge::om
