// Choosing layouts. Convolutions, windows and products need theirs. For each of those layouts, the other
// nodes that could work in it choose together, so that the fewest bytes are converted.
#include "exec/builder.h"
#include "ops/cube.h"
#include "ops/reformat.h"
#include "ops/tiling.h"
#include "passes/choices.h"
#include "passes/convert.h"
#include "passes/passes.h"
#include "passes/tied_weights.h"

namespace omforge {
namespace {

// The layouts of a node's first input and of its results.
struct Plan {
  Layout in, out;
  bool open = false;  // it stays plain unless it chooses otherwise
  Choices::Id choice = Choices::no;
};

bool is_variable(const Value* input) { return input != nullptr && input->constant() == nullptr; }

class Assignment {
 public:
  Assignment(Graph& graph, const Family& chip)
      : graph_(graph), chip_(chip), converter_(graph), plans_(graph.value_count()) {}

  void run() {
    std::vector<Layout> needed;
    for (const Node& node : graph_) {
      if (node.outputs.empty()) continue;
      const Plan& plan = plan_of(node) = needs_of(node);
      for (const Layout& layout : {plan.in, plan.out}) {
        const auto is_it = [&](const Layout& other) { return same_blocks(layout, other); };
        if (!layout.plain() && std::ranges::none_of(needed, is_it)) needed.push_back(layout);
      }
    }
    for (const Layout& layout : needed) choose(layout);
    for (auto next = graph_.begin(); next != graph_.end();) apply(*next++);
  }

 private:
  Plan& plan_of(const Node& node) { return node.outputs.empty() ? sink_ : plans_[node.output()->id]; }

  // Quantisers change the block as they change the type. Only the float32 cube's blocks are a kind apart.
  bool same_blocks(const Layout& a, const Layout& b) const {
    return a.format == b.format && (a.c0 < chip_.half_c0) == (b.c0 < chip_.half_c0);
  }

  Plan needs_of(const Node& node) const {
    const Type& result = node.output()->type;
    switch (kind_of(node)) {
      case Kind::convolution:
      case Kind::window:
        return {chip_.image_layout(node.input_type(0).dtype, result.rank()),
                chip_.image_layout(result.dtype, result.rank())};
      case Kind::product:
        return {chip_.matrix_layout(node.input_type(0).dtype, /*is_weight=*/false),
                chip_.matrix_layout(result.dtype, /*is_weight=*/false)};
      case Kind::boundary:
      case Kind::control: return {};
      default: return {.open = true};
    }
  }

  Layout input_layout(const Node& node, size_t slot) {
    const Plan& plan = plan_of(node);
    const Type& type = node.input_type(slot);
    const Kind kind = kind_of(node);
    if (kind == Kind::recode) return slot == 0 ? plan.in : Layout{};
    if (kind != Kind::convolution && kind != Kind::product && kind != Kind::window)
      return !plan.in.plain() && takes_layout(*node.input(slot)) ? plan.in : Layout{};
    if (slot != 1 || kind == Kind::window) return slot == 0 ? plan.in : Layout{};
    if (is_table(*node.input(1))) return {};
    if (kind == Kind::product) {
      const bool is_weight = is_float(type.dtype) || (type.rank() == 2 && !transposes(node, 1));
      return chip_.matrix_layout(type.dtype, is_weight && node.input(1)->constant() != nullptr);
    }
    return chip_.filter_layout(type.dtype, type.rank(),
                               node.has_attr("groups") ? node.attr<int64_t>("groups") : 1);
  }

  // How a node would work if its input, or else its result, had the layout.
  std::optional<Plan> follow(const Node& node, const Layout& layout, bool at_input) const {
    // The vector unit takes float32 in blocks of either size.
    const auto suits = [&](const Value* value) {
      const DType dtype = value->type.dtype;
      return layout.c0 == chip_.c0(dtype) || (dtype == DType::f32 && layout.c0 == chip_.half_c0);
    };
    const Type& result = node.output()->type;
    const bool same_rank = layout.origin == Format::nd ? result.rank() >= 2
                                                       : result.rank() == std::ssize(name_of(layout.origin));
    if (!same_rank || node.input(0) == nullptr) return std::nullopt;
    if (is_quantizer(node) && layout.c0 >= chip_.half_c0) {
      const auto fitted = [&](const Type& type) {
        return Layout{layout.format, layout.origin, std::max(chip_.c0(type.dtype), chip_.half_c0)};
      };
      return Plan{fitted(node.input_type(0)), fitted(result)};
    }
    if (!is_float(result.dtype) || !suits(node.output()) || !suits(node.input(0))) return std::nullopt;
    if (node.is("TransposeD")) {
      const std::optional<Layout> other = transposed_layout(layout, node.attr<Ints>("perm"), !at_input);
      if (!other) return std::nullopt;
      return at_input ? Plan{layout, *other} : Plan{*other, layout};
    }
    const auto works_in = def_of(node).works_in;
    return works_in != nullptr && works_in(node, layout) ? std::optional(Plan{layout, layout}) : std::nullopt;
  }

  // Gives a choice, and for now its plan, to each open node that the layout could spread to.
  std::vector<const Node*> find_followers(const Layout& wanted, Choices& choices) {
    std::vector<const Node*> reached;
    for (const Node& node : graph_) {
      Plan& plan = plan_of(node);
      plan.choice = Choices::no;
      if (same_blocks(plan.in, wanted) || same_blocks(plan.out, wanted)) reached.push_back(&node);
    }
    const size_t leaders = reached.size();
    const auto offer = [&](const Node& node, const Layout& layout, bool at_input) {
      Plan& plan = plan_of(node);
      if (!plan.open) return;
      if (const std::optional<Plan> followed = follow(node, layout, at_input)) {
        plan = *followed;
        plan.choice = choices.add();
        reached.push_back(&node);
      }
    };
    std::vector<bool> offered(plans_.size());
    const auto spread = [&](const Value& value, const Layout& layout) {
      if (!same_blocks(layout, wanted) || offered[value.id]) return;
      offered[value.id] = true;
      offer(*value.producer, layout, /*at_input=*/false);
      for (const Use& use : value.uses) offer(*use.node, layout, /*at_input=*/true);
    };
    for (size_t next = 0; next < reached.size(); ++next) {
      const Node& node = *reached[next];
      for (const Value& output : node.outputs) spread(output, plan_of(node).out);
      for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
        if (is_variable(node.input(slot))) spread(*node.input(slot), input_layout(node, slot));
      }
    }
    reached.erase(reached.begin(), reached.begin() + static_cast<ptrdiff_t>(leaders));
    return reached;
  }

  // Ties together all that give or take a value.
  void weigh_conversion(const Value& value, const Layout& wanted, Choices& choices) {
    std::vector<Choices::Id> ends;
    Layout blocked;
    const auto add = [&](const Node& node, const Layout& layout) {
      const Choices::Id choice = plan_of(node).choice;
      if (!same_blocks(layout, wanted)) return ends.push_back(Choices::no);
      ends.push_back(choice != Choices::no ? choice : Choices::yes);
      blocked = layout;
    };
    add(*value.producer, plan_of(*value.producer).out);
    for (const Use& use : value.uses) add(*use.node, input_layout(*use.node, use.slot));
    if (std::ranges::max(ends) <= Choices::yes) return;
    const Type stored{value.type.dtype, value.type.dims, blocked};
    if (!same_bytes(value.type, stored))
      choices.tie(std::move(ends), launch_bytes + value.type.byte_size() + stored.byte_size());
  }

  // Whether the node can finish the tiles of a convolution or product, and so needs no launch of its own.
  static bool can_ride(const Node& node, int depth = 0) {
    const auto carries = [&](const Value* input) {
      const auto finishes = [](const Node* reader) {
        return is_pointwise(*reader) || reader->is("TransposeD");
      };
      return input->uses.size() <= 2 && std::ranges::all_of(input->uses, finishes, &Use::node) &&
             (can_be_head(*input->producer) || can_ride(*input->producer, depth + 1));
    };
    return depth < 5 && kind_of(node) != Kind::cast && (is_pointwise(node) || node.is("TransposeD")) &&
           std::ranges::any_of(node.inputs(), carries);
  }

  void weigh_node(const Node& node, Choices& choices) {
    const Plan& plan = plan_of(node);
    const Type& type = node.output()->type;
    if (node.is("TransposeD")) {  // in blocks it moves nothing
      choices.tie({plan.choice, Choices::yes}, launch_bytes + 2 * type.byte_size());
    } else if (can_ride(node)) {
      choices.tie({plan.choice, Choices::yes}, launch_bytes / 4);
    } else if (const int64_t padding = Type{type.dtype, type.dims, plan.out}.byte_size() - type.byte_size()) {
      choices.tie({plan.choice, Choices::no}, padding);
    }
  }

  void choose(const Layout& wanted) {
    Choices choices;
    const std::vector<const Node*> followers = find_followers(wanted, choices);
    std::vector<bool> weighed(plans_.size());
    const auto weigh = [&](const Value* value) {
      if (!is_variable(value) || weighed[value->id]) return;
      weighed[value->id] = true;
      weigh_conversion(*value, wanted, choices);
    };
    for (const Node* node : followers) {
      weigh_node(*node, choices);
      std::ranges::for_each(node->inputs(), weigh);
      for (const Value& output : node->outputs) weigh(&output);
    }
    const std::vector<bool> answers = choices.cheapest();
    for (const Node* node : followers) {
      if (Plan& plan = plan_of(*node); !answers[plan.choice]) plan = {.open = true};
    }
  }

  void apply(Node& node) {
    if (node.is("Data") || node.is("Const")) return;
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      if (node.input(slot) != nullptr) convert(node, slot, input_layout(node, slot));
    }
    const Layout& layout = plan_of(node).out;
    for (Value& output : node.outputs) output.type.layout = layout;
    if (layout.plain() || !node.is("TransposeD")) return;
    node.op = find_op("ReFormat");
    node.attrs.clear();
  }

  void convert(Node& node, size_t slot, const Layout& layout) {
    const Value& input = *node.input(slot);
    if (input.type.layout == layout) return;
    // The chip converts only to and from plain layouts.
    converter_.to_layout(node, slot, {});
    const int64_t missing = node.outputs.empty() ? 0 : node.output()->type.rank() - input.type.rank();
    if (kind_of(node) == Kind::elementwise && input.constant() != nullptr && missing > 0) {
      Ints sizes = input.type.sizes();
      sizes.insert(sizes.begin(), missing, 1);
      node.set_input(
          slot, Builder(graph_, input.producer->name, &node).constant(input.constant()->reshaped(sizes)));
    }
    converter_.to_layout(node, slot, layout);
  }

  Graph& graph_;
  const Family& chip_;
  Converter converter_;
  std::vector<Plan> plans_;  // by a node's first value
  Plan sink_;
};

}  // namespace

void choose_layouts(Graph& graph, PassContext& context) { Assignment(graph, *context.chip).run(); }

}  // namespace omforge
