#include "driver/diff.h"

#include "driver/flags/recorded.h"
#include "om/constants.h"
#include "om/members.h"
#include "om/queries.h"
#include "om/weight_files.h"
#include "support/text.h"

namespace omforge {
namespace {

using om::ModelFile;

// Each file is described by the same named facts, and those are compared.
class Facts {
 public:
  void add(std::string name, std::string value) {
    if (values_.emplace(name, std::move(value)).second) order_.push_back(std::move(name));
  }

  // "- name: value" for what only the first has, "+ name: value" for the second, and "name: old -> new".
  friend Strings changes(const Facts& a, const Facts& b) {
    Strings lines;
    for (const std::string& name : a.order_) {
      const std::string& value = a.values_.at(name);
      const auto other = b.values_.find(name);
      if (other == b.values_.end())
        lines.push_back(fmt::format("- {}: {}", name, value));
      else if (other->second != value)
        lines.push_back(fmt::format("  {}: {} -> {}", name, value, other->second));
    }
    for (const std::string& name : b.order_) {
      if (!a.values_.contains(name)) lines.push_back(fmt::format("+ {}: {}", name, b.values_.at(name)));
    }
    return lines;
  }

 private:
  std::map<std::string, std::string> values_;
  Strings order_;
};

Facts options_of(const ModelFile& file) {
  const om::Attrs& attrs = file.def().attr();
  Facts facts;
  facts.add("compiler", om::attr(attrs, "atc_version").s());
  facts.add("--soc_version", om::attr(attrs, "soc_version").s());
  for (const auto& [flag, value] : recorded_flags(om::attr(attrs, "atc_cmdline").s()).known) {
    if (flag->shapes_result()) facts.add(fmt::format("--{}", flag->name), value);
  }
  return facts;
}

Facts interface_facts(const ModelFile& file) {
  const om::Interface interface = om::interface_of(file.def());
  Facts facts;
  const auto add_ports = [&](std::string_view kind, const std::vector<om::PortRecord>& ports) {
    for (size_t i = 0; i < ports.size(); ++i)
      facts.add(fmt::format("{} {}", kind, i), ports[i].name + " " + om::describe(ports[i]));
  };
  add_ports("input", interface.inputs);
  add_ports("output", interface.outputs);
  if (!interface.gears.values.empty())
    facts.add("gears", join(interface.gears.values, "; ", [](const Ints& gear) { return join(gear, ","); }));
  return facts;
}

std::string digest(std::string_view bytes) {
  return fmt::format("{} bytes ({:08x})", bytes.size(), std::hash<std::string_view>{}(bytes) & 0xffffffff);
}

std::string shown(const pb::TensorDescriptor& tensor) {
  const auto dtype = find_dtype(&DTypeInfo::wire, tensor.dtype());
  return fmt::format("{}[{}]@{}", dtype ? name_of(*dtype) : "other", join(tensor.shape().dim(), ","),
                     tensor.layout());
}

std::string shown(const pb::AttrDef& value) {
  const pb::AttrList& list = value.list();
  switch (value.value_case()) {
    case pb::AttrDef::kI: return fmt::format("{}", value.i());
    case pb::AttrDef::kF: return fmt::format("{}", value.f());
    case pb::AttrDef::kB: return fmt::format("{}", value.b());
    case pb::AttrDef::kS: return value.s();
    case pb::AttrDef::kDt: return om::dtype_name(static_cast<int>(value.dt()));
    case pb::AttrDef::kFunc:
      return join(value.func().attr(), " ",
                  [](const pb::AttrEntry& entry) { return entry.key() + "=" + shown(entry.value()); });
    default: break;
  }
  if (list.i_size() + list.f_size() + list.s_size() > 0)
    return fmt::format("[{}{}{}]", join(list.i(), ","), join(list.f(), ","), join(list.s(), ","));
  return digest(value.SerializeAsString());
}

Facts details_of(const pb::OpDef& op) {
  Facts facts;
  facts.add("type", op.type());
  facts.add("reads", join(op.input(), ", "));
  const auto show = [](const pb::TensorDescriptor& tensor) { return shown(tensor); };
  facts.add("takes", join(op.input_desc(), ", ", show));
  facts.add("gives", join(op.output_desc(), ", ", show));
  for (const pb::AttrEntry& entry : op.attr()) {
    if (entry.key() != om::members_attr) facts.add(entry.key(), shown(entry.value()));
  }
  pb::GraphDef members;
  if (!members.ParseFromString(om::attr(op.attr(), om::members_attr).bt())) facts.add("members", "damaged");
  for (int i = 0; i < members.op_size(); ++i) {
    const pb::OpDef& member = members.op(i);
    const std::string name = fmt::format("member {} \"{}\"", i, member.name());
    facts.add(name, fmt::format("{}({}) {}", member.type(), join(member.input_i(), ","),
                                join(member.output_desc(), ", ", show)));
    for (const pb::AttrEntry& entry : member.attr())
      facts.add(name + " " + entry.key(), shown(entry.value()));
  }
  return facts;
}

// Constants show as their readers' inputs, and our program as device code.
bool computes(const pb::OpDef& op) {
  return op.type() != "Const" && op.type() != "Constant" && op.type() != om::program_op_type;
}

// An op by its name; in a subgraph, after that graph's number.
using Ops = std::vector<std::pair<std::string, const pb::OpDef*>>;

// The ops for external weights follow the weights' contents, and the kind of device code.
Ops ops_of(const ModelFile& file, bool with_weight_files = true) {
  Ops ops;
  for (int part = 0; part < file.def().graph_size(); ++part) {
    for (const pb::OpDef& op : file.def().graph(part).op()) {
      if (!computes(op) || (om::is_file_constant(op.type()) && !with_weight_files)) continue;
      ops.emplace_back(
          fmt::format("{}\"{}\"", part == 0 ? "" : fmt::format("subgraph {}, ", part), op.name()), &op);
    }
  }
  return ops;
}

Strings op_changes(const ModelFile& a, const ModelFile& b, bool with_weight_files) {
  const Ops first = ops_of(a, with_weight_files);
  const Ops second = ops_of(b, with_weight_files);
  const auto types = [](const Ops& ops) {
    Facts facts;
    for (const auto& [name, op] : ops) facts.add(name, op->type());
    return facts;
  };
  Strings lines = changes(types(first), types(second));
  const std::map<std::string_view, const pb::OpDef*> others(second.begin(), second.end());
  for (const auto& [name, op] : first) {
    const auto other = others.find(name);
    if (other == others.end() || other->second->type() != op->type()) continue;
    if (op->SerializeAsString() == other->second->SerializeAsString()) continue;
    for (const std::string& line : changes(details_of(*op), details_of(*other->second)))
      lines.push_back(fmt::format("{} {} {}", line[0], name, line.substr(2)));
  }
  return lines;
}

// The first model of a file may only call the others.
Strings graph_changes(const ModelFile& a, const ModelFile& b, bool with_weight_files) {
  Strings lines = op_changes(a, b, with_weight_files);
  for (size_t i = 1; i < std::min(a.container().models().size(), b.container().models().size()); ++i)
    std::ranges::copy(op_changes(a.part(i), b.part(i), with_weight_files), std::back_inserter(lines));
  return lines;
}

Strings weight_changes(const ModelFile& a, const ModelFile& b) {
  Strings lines;
  for (const om::ChangedConstant& change : om::changed_constants(a, b))
    lines.push_back(fmt::format("  input {} of \"{}\": {}", change.slot, change.reader, change.str()));
  return lines;
}

Facts device_facts(const ModelFile& file) {
  Facts facts;
  for (const auto* key : {"memory_size", "weight_size"})
    facts.add(key, fmt::format("{}", om::attr(file.def().attr(), key).i()));
  std::string offsets;
  for (const auto& [name, op] : ops_of(file)) offsets += join(op->output_i(), ",") + ";";
  facts.add("memory plan", fmt::format("{:08x}", std::hash<std::string>{}(offsets) & 0xffffffff));
  for (const om::Constant& constant : om::constants_of(file)) {
    if (constant.reader != nullptr && constant.reader->type() == om::program_op_type)
      facts.add("program", digest(constant.bytes));
  }
  using enum om::Partition;
  const om::Container& container = file.container();
  for (size_t model = 0; model < container.models().size(); ++model) {
    for (const om::PartitionEntry& entry : container.models()[model]) {
      if (entry.type == model_def || entry.type == weights || entry.type == inout_info) continue;
      facts.add(
          fmt::format("{}{}", name_of(entry.type), model == 0 ? "" : fmt::format(" of model {}", model)),
          digest(container.partition(entry.type, model)));
    }
  }
  return facts;
}

}  // namespace

bool same_graph(const ModelFile& a, const ModelFile& b) {
  return graph_changes(a, b, /*with_weight_files=*/false).empty();
}

std::string differences(const ModelFile& a, const ModelFile& b, bool all) {
  constexpr size_t most_shown = 20;
  std::string text;
  const auto section = [&](std::string_view title, const Strings& lines) {
    if (lines.empty()) return;
    const size_t count = all ? lines.size() : std::min(lines.size(), most_shown);
    text += fmt::format("{}:\n", title);
    for (const std::string& line : std::span(lines).first(count))
      text += fmt::format("  {}\n", printable(line));
    if (count < lines.size())
      text += fmt::format("    and {} more; --all shows them\n", lines.size() - count);
  };
  section("options", changes(options_of(a), options_of(b)));
  section("interface", changes(interface_facts(a), interface_facts(b)));
  section("graph", graph_changes(a, b, /*with_weight_files=*/true));
  section("weights", weight_changes(a, b));
  section("device", changes(device_facts(a), device_facts(b)));
  return text;
}

}  // namespace omforge
