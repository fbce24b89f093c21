// Choosing layouts. Convolutions, windows and products need theirs. Other nodes follow them where they can
// and where that saves a conversion.
#include "exec/builder.h"
#include "passes/convert.h"
#include "passes/passes.h"

namespace omforge {
namespace {

class Spreading {
 public:
  Spreading(Graph& graph, const Family& chip)
      : graph_(graph), chip_(chip), converter_(graph), wanted_(graph.value_count()) {}

  void run() {
    for (auto node = graph_.end(); node != graph_.begin();) note_wishes(*--node);
    for (Node& node : graph_) {
      if (node.is("Data") || node.is("Const")) continue;
      const std::optional<Layout> needed = needed_layout(node);
      const Layout layout = needed ? *needed : followed_layout(node);
      for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
        if (node.input(slot) == nullptr) continue;
        if (needed)
          converter_.to_layout(node, slot, operand_layout(node, slot, layout));
        else
          follow(node, slot, layout);
      }
      for (Value& output : node.outputs) output.type.layout = layout;
    }
  }

 private:
  std::optional<Layout> needed_layout(const Node& node) const {
    switch (kind_of(node)) {
      case Kind::convolution:
      case Kind::window: return chip_.image_layout(node.output()->type.dtype, node.output()->type.rank());
      case Kind::product: return chip_.matrix_layout(node.output()->type.dtype, /*is_weight=*/false);
      case Kind::boundary:
      case Kind::control: return Layout{};
      default: return std::nullopt;
    }
  }

  Layout operand_layout(const Node& node, size_t slot, const Layout& result) const {
    const Type& type = node.input_type(slot);
    if (slot == 1 && kind_of(node) == Kind::convolution)
      return chip_.filter_layout(type.dtype, type.rank(), node.attr<int64_t>("groups"));
    if (slot == 1 && kind_of(node) == Kind::product)
      return chip_.matrix_layout(type.dtype, node.input(1)->constant() != nullptr);
    return slot == 0 ? result : Layout{};
  }

  static bool can_follow(const Node& node, const Layout& layout) {
    const auto works_in = def_of(node).works_in;
    const bool same_rank = layout.origin == Format::nd
                               ? node.output()->type.rank() >= 2
                               : node.output()->type.rank() == std::ssize(name_of(layout.origin));
    return works_in != nullptr && layout.format != Format::fractal_z &&
           layout.format != Format::fractal_z_3d && is_float(node.output()->type.dtype) && same_rank &&
           works_in(node, layout);
  }

  // Backwards: a value is wanted in a blocked layout if a node that needs one reads it, or reads what
  // follows.
  void note_wishes(const Node& node) {
    std::optional<Layout> wish = needed_layout(node);
    for (const Value& output : node.outputs) {
      if (!wish && wanted_[output.id] && can_follow(node, *wanted_[output.id])) wish = wanted_[output.id];
    }
    if (!wish || wish->plain()) return;
    for (const Value* input : node.inputs()) {
      if (input != nullptr) wanted_[input->id] = wish;
    }
  }

  Layout followed_layout(const Node& node) const {
    std::optional<Layout> offered;
    for (const Value* input : node.inputs()) {
      if (input != nullptr && !offered) offered = converter_.blocked_layout(*input);
    }
    if (!offered || !can_follow(node, *offered)) return {};
    // A change of type may change the block, and a conversion on the way out is cheaper before widening.
    const bool wanted = std::ranges::any_of(
        node.outputs, [&](const Value& output) { return wanted_[output.id].has_value(); });
    if (kind_of(node) == Kind::cast)
      return wanted && offered->c0 == chip_.c0(node.output()->type.dtype) ? *offered : Layout{};

    const auto conversions = [&](const Layout& layout) {
      return std::ranges::count_if(node.inputs(), [&](const Value* input) {
        return input != nullptr && takes_layout(*input) && !converter_.has_layout(*input, layout);
      });
    };
    const int64_t results = std::ssize(node.outputs);
    // A tie stays blocked while that puts the conversion off: a later node may shrink or join the values.
    const int64_t blocked_cost = conversions(*offered) + (wanted ? 0 : results);
    const int64_t plain_cost = conversions({}) + (wanted ? results : 0);
    return blocked_cost <= plain_cost ? *offered : Layout{};
  }

  void follow(Node& node, size_t slot, const Layout& layout) {
    Value* const input = node.input(slot);
    if (layout.plain() || !takes_layout(*input)) return converter_.to_layout(node, slot, {});
    if (Ints sizes = input->type.sizes();
        std::ssize(sizes) < node.output()->type.rank()) {  // a broadcast constant
      sizes.insert(sizes.begin(), node.output()->type.rank() - sizes.size(), 1);
      node.set_input(
          slot, Builder(graph_, input->producer->name, &node).constant(input->constant()->reshaped(sizes)));
    }
    converter_.to_layout(node, slot, layout);
  }

  Graph& graph_;
  const Family& chip_;
  Converter converter_;
  std::vector<std::optional<Layout>> wanted_;  // by value
};

}  // namespace

void choose_layouts(Graph& graph, PassContext& context) { Spreading(graph, *context.chip).run(); }

}  // namespace omforge
