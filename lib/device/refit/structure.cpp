#include "device/refit/structure.h"

#include <cctype>
#include <unordered_set>

#include "device/refit/operations.h"
#include "device/refit/refusal.h"
#include "ir/scanner.h"

namespace omforge::refitting {
namespace {

using Nodes = std::vector<const Node*>;

// Ops that the compiler adds for its own ends.
bool is_housekeeping(const CompiledOp& op) {
  return op.def->name().starts_with("trans_") ||
         is_one_of(op.def->type(),
                   {"Data", "NetOutput", "Aipp", "Cast", "TransData", "Reshape", "Identity", "MemcpyAsync",
                    "Send", "Recv", "AtomicAddrClean", "MemSet", "CacheUpdate"});
}

// The compiler drops or absorbs the others without a trace.
bool computes(const Node& node) {
  constexpr Kind others[] = {Kind::boundary, Kind::view, Kind::move, Kind::cast};
  return std::ranges::count(others, kind_of(node)) == 0;
}

// The compiler names what it makes out of a node after that node. "Add_2" is no part of "Add_24".
bool is_named_after(std::string_view name, const Node& node) {
  const size_t start = name.find(node.name);
  if (node.name.empty() || start == name.npos) return false;
  const std::string_view rest = name.substr(start + node.name.size());
  return rest.empty() || std::isdigit(static_cast<unsigned char>(rest.front())) == 0;
}

bool does(const Nodes& nodes, const Operation* operation) {
  return std::ranges::any_of(nodes,
                             [&](const Node* node) { return find_operation(node->op->name) == operation; });
}

// The compiler may merge or split axes, and then only the size can be compared.
bool same_shape(const Ints& ours, const Ints& theirs) {
  if (without_ones(ours).size() != without_ones(theirs).size())
    return element_count(ours) == element_count(theirs);
  return without_ones(ours) == without_ones(theirs);
}

// As our importer has a TensorFlow model's images, between the operators that take them.
Ints with_channels_first(const pb::TensorDescriptor& tensor) {
  Ints dims = origin_dims(tensor);
  if (dims.size() > 3 && is_one_of(om::attr(tensor.attr(), "origin_format").s(), {"NHWC", "NDHWC"}))
    std::rotate(dims.begin() + 1, dims.end() - 1, dims.end());
  return dims;
}

std::optional<AttrValue> setting_of(const CompiledOp& op, std::string_view name) {
  const pb::AttrDef& value = om::attr(op.def->attr(), name);
  if (value.has_f()) return value.f();
  if (value.has_b()) return value.b();
  if (!value.list().i().empty()) return Ints(value.list().i().begin(), value.list().i().end());
  return std::nullopt;
}

// Whether the op's pads are the node's own, and not worked out later or taken over from a Pad before it.
bool has_own_pads(const CompiledOp& op, const Node& node) {
  const auto is_stated = [&](std::string_view name) {
    const std::string& mode = om::attr(op.def->attr(), name).s();
    return mode.empty() || is_one_of(mode, {"NOTSET", "CALCULATED"});
  };
  return is_stated("auto_pad") && is_stated("padding") && is_stated("padding_mode") &&
         !node.input(0)->producer->op->name.starts_with("Pad");
}

class Comparison {
 public:
  Comparison(const Survey& survey, const Retraining& networks) : survey_(survey), nodes_(networks.nodes()) {
    for (const CompiledOp& op : survey.ops()) {
      ops_by_name_[op.def->name()] = &op;
      for (const Node* node : survey.members(op)) ++namings_[node];
      moved_strides_ |= op.shows_moved_strides();
    }
    for (const Node* node : nodes_) {
      ++namesakes_[node->name];
      if (!namings_.contains(node)) unnamed_.push_back(node);
    }
  }

  void run() const {
    bool all_known = true;
    for (const CompiledOp& op : survey_.ops()) {
      if (is_housekeeping(op)) continue;
      const std::optional<std::string_view> stranger = unknown_name(op);
      all_known &= !stranger;
      compare_operations(op, stranger);
      if (survey_.members(op).empty()) continue;
      compare_settings(op);
      compare_shape(op);
      compare_inputs(op);
    }
    if (all_known) refuse_extra_nodes();
  }

 private:
  // A node that the op stands for and that the model does not have under this name.
  std::optional<std::string_view> unknown_name(const CompiledOp& op) const {
    std::vector<std::string_view> names = op.names();
    if (names.size() > 1) names.pop_back();  // its own is made of the others
    std::erase_if(names, [&](std::string_view name) {
      return namesakes_.contains(name) || std::ranges::any_of(nodes_, [&](const Node* node) {
               return computes(*node) && is_named_after(name, *node);
             });
    });
    if (std::ssize(names) <= std::ranges::count(op.recorded_types(), "Const")) return std::nullopt;
    return names.back();
  }

  // An operation that no member does may be a part of one that the compiler took apart. So it counts only
  // where a node is missing, or where a member does something else in its stead.
  void compare_operations(const CompiledOp& op, std::optional<std::string_view> stranger) const {
    const Nodes& members = survey_.members(op);
    const std::vector<const Operation*> recorded = recorded_operations(op);
    for (const Operation* theirs : recorded) {
      if (does(members, theirs)) continue;
      for (const Node* node : members) {
        const Operation* ours = find_operation(node->op->name);
        if (ours == nullptr || ours->pools != theirs->pools || !is_whole(*node)) continue;
        const bool by_reciprocal = node->is("RealDiv") && node->input(1)->constant() != nullptr;
        if (std::ranges::count(recorded, ours) == 0 && !(by_reciprocal && theirs->name == "Mul"))
          refuse_source(describe(*node), fmt::format("the file has {} in its place", theirs->name));
      }
      if (stranger && !does(unnamed_, theirs))
        refuse_source(op.describe(), fmt::format("the model lacks its {} \"{}\"", theirs->name, *stranger));
    }
  }

  // A fused op has no settings, or has defaults that say nothing of its members.
  void compare_settings(const CompiledOp& op) const {
    const Node& node = *survey_.members(op).front();
    if (op.is_fused() || !is_whole(node) || !node.is(op.def->type())) return;
    const bool same_window = !moved_strides_ && om::attr(op.def->attr(), "data_format").s().starts_with("NC");
    for (const auto& [name, ours] : node.named_attrs()) {
      const bool is_kept = is_one_of(name, {"alpha", "beta", "negative_slope", "align_corners"}) ||
                           (same_window && is_one_of(name, {"ksize", "strides", "dilations"})) ||
                           (same_window && name == "pads" && has_own_pads(op, node));
      const std::optional<AttrValue> theirs = is_kept ? setting_of(op, name) : std::nullopt;
      if (theirs && theirs->index() == ours.index() && *theirs != ours)
        refuse_source(describe(node), fmt::format("the file has {}={} for it", name, spell(*theirs)));
    }
  }

  // Where several ops share a node, their results may lie inside it.
  void compare_shape(const CompiledOp& op) const {
    const Nodes& members = survey_.members(op);
    const auto is_shared = [&](const Node* node) { return namings_.at(node) > 1; };
    if (moved_strides_ || op.def->output_desc().empty() || std::ranges::any_of(members, is_shared)) return;
    const Ints dims = origin_dims(op.def->output_desc(0));
    const Ints other_order = with_channels_first(op.def->output_desc(0));
    const auto gives_it = [&](const Node* node) {
      return std::ranges::any_of(node->outputs, [&](const Value& value) {
        return same_shape(value.type.sizes(), dims) || same_shape(value.type.sizes(), other_order);
      });
    };
    if (dims.empty() || std::ranges::any_of(members, gives_it)) return;
    refuse_source(describe(*members.front()),
                  fmt::format("its result has the shape {} in the file", to_string(dims)));
  }

  // Each connection between ops that name nodes must be in the model too.
  void compare_inputs(const CompiledOp& op) const {
    const std::unordered_set<const Node*> feeders = feeders_of(survey_.members(op));
    std::vector<const CompiledOp*> pending{&op};
    std::unordered_set<const CompiledOp*> seen;
    while (!pending.empty()) {
      const CompiledOp& reader = *pending.back();
      pending.pop_back();
      for (const std::string_view input : reader.def->input()) {
        const auto found = ops_by_name_.find(input.substr(0, input.rfind(':')));
        if (input.ends_with(":-1") || found == ops_by_name_.end() || !seen.insert(found->second).second)
          continue;
        const CompiledOp& producer = *found->second;
        const Nodes& nodes = survey_.members(producer);
        if (nodes.empty()) {
          pending.push_back(&producer);
        } else if (producer.def->type() != "Data" &&
                   std::ranges::none_of(nodes, [&](const Node* node) { return feeders.contains(node); })) {
          refuse_source(describe(*survey_.members(op).front()),
                        fmt::format("it is not fed by {}, as it is there", producer.describe()));
        }
      }
    }
  }

  // The nodes and what they read, back to the nearest computing nodes that the file names.
  std::unordered_set<const Node*> feeders_of(Nodes pending) const {
    std::unordered_set<const Node*> feeders(pending.begin(), pending.end());
    while (!pending.empty()) {
      const Node& node = *pending.back();
      pending.pop_back();
      for (const Value* input : node.inputs()) {
        if (input == nullptr || !feeders.insert(input->producer).second) continue;
        if (!namings_.contains(input->producer) || !computes(*input->producer))
          pending.push_back(input->producer);
      }
    }
    return feeders;
  }

  // A node that was folded into another's weights is known by its values.
  void refuse_extra_nodes() const {
    for (const Node* node : unnamed_) {
      const auto is_found = [&](const Operand& operand) { return survey_.found(operand); };
      const auto mentions_it = [&](const CompiledOp& op) {
        return std::ranges::any_of(op.names(), [&](auto name) { return is_named_after(name, *node); });
      };
      if (!computes(*node) || std::ranges::any_of(operands_of(*node), is_found)) continue;
      if (std::ranges::none_of(survey_.ops(), mentions_it))
        refuse_source(describe(*node), "nothing in the file stands for this node");
    }
  }

  // Our importer takes some source nodes apart, and not as the vendor's does.
  bool is_whole(const Node& node) const { return namesakes_.at(node.name) == 1; }

  const Survey& survey_;
  const Nodes& nodes_;
  Nodes unnamed_;
  std::unordered_map<std::string_view, const CompiledOp*> ops_by_name_;
  std::unordered_map<const Node*, int> namings_;         // how many ops name each
  std::unordered_map<std::string_view, int> namesakes_;  // how many nodes have each name
  bool moved_strides_ = false;
};

}  // namespace

void check_structure(const Survey& survey, const Retraining& networks) { Comparison(survey, networks).run(); }

}  // namespace omforge::refitting
