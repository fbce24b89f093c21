// Narrowing float32 nodes to float16, except where that would give a wrong result.
#include "ops/attention.h"
#include "ops/cube.h"
#include "ops/op.h"
#include "passes/convert.h"
#include "passes/passes.h"
#include "passes/ranges.h"
#include "support/text.h"

namespace omforge {
namespace {

// Whether narrowing would change what the node means, rather than how well it does it.
bool is_exact(const Node& node) { return node.is("Bitcast") || node.is("Quantize"); }

class Narrowing {
 public:
  Narrowing(Graph& graph, PassContext& context)
      : context_(context),
        misfits_(context.protect ? find_misfits(graph, context.read_all_weights, !context.for_vendor)
                                 : std::vector<Misfit>(graph.value_count())),
        was_float32_(graph.value_count()) {
    for_each_node(graph, [&](const Node& node) {
      for (const Value& output : node.outputs) was_float32_[output.id] = output.type.dtype == DType::f32;
    });
  }

  // Every graph keeps the types of its inputs and results.
  void narrow(Graph& graph) {
    Converter converter(graph);
    for (Node& node : graph) {  // conversions go before the node, so they are not visited
      visit(node, converter);
      for (Graph& subgraph : node.subgraphs) narrow(subgraph);
    }
  }

  // They are left to be removed as dead.
  void bypass_needless_casts() const {
    for (Node* cast : needless_casts_) replace_uses(cast->output(), cast->input(0));
  }

 private:
  void visit(Node& node, Converter& converter) {
    if (node.is("Data") || node.is("Const")) return;
    const bool wide = kind_of(node) == Kind::boundary || kind_of(node) == Kind::control || is_exact(node) ||
                      !mode_narrows(node) || (!is_listed_white(node) && must_stay_wide(node)) ||
                      gains_nothing(node);
    const DType dtype = wide ? DType::f32 : DType::f16;
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      if (is_attention_bias(node, slot)) continue;
      if (was_float32(node.input(slot)) && kind_of(node) != Kind::cast) converter.to_dtype(node, slot, dtype);
    }
    for (Value& output : node.outputs) {
      if (was_float32(&output)) output.type.dtype = dtype;
    }
    if (kind_of(node) == Kind::recode && was_float32(node.output()) && !wide)
      node.set_attr("dtype", info(dtype).api);
    if (kind_of(node) != Kind::cast) return;
    node.set_attr("dst_type", info(node.output()->type.dtype).api);
    if (node.output()->type == node.input_type(0)) needless_casts_.push_back(&node);
  }

  // The user's own list wins over our protection.
  bool is_listed_white(const Node& node) const { return context_.lists.shade_of(node) == Shade::white; }

  bool mode_narrows(const Node& node) const {
    if (context_.lists.keeps(node)) return false;
    if (context_.precision == Precision::fp16) return true;
    const bool on_cube = is_cube(node) || is_attention(node);
    if (context_.precision == Precision::cube) return on_cube;

    const bool is_black =
        is_one_of(node.op->name, {"Log", "LogSoftmaxV2", "Pow", "ReduceMeanD", "ReduceProdD", "ReduceSumD"});
    const Shade usual = on_cube ? Shade::white : is_black ? Shade::black : Shade::grey;
    const Shade shade = context_.lists.shade_of(node).value_or(usual);
    const auto is_variable = [](const Value* input) {
      return input != nullptr && input->constant() == nullptr && is_float(input->type.dtype);
    };
    const auto first = std::ranges::find_if(node.inputs(), is_variable);
    return shade == Shade::white ||
           (shade == Shade::grey && first != node.inputs().end() && (*first)->type.dtype == DType::f16);
  }

  bool was_float32(const Value* value) const { return value != nullptr && was_float32_[value->id]; }

  bool must_stay_wide(const Node& node) {
    bool wide = false;
    std::string_view reason;
    const auto consider = [&](const Value& value, bool own) {
      const Misfit& misfit = misfits_[value.id];
      if (!misfit.wide && !(misfit.precise && value.producer == &node)) return;
      wide = true;
      if (own && reason.empty()) reason = misfit.reason;
    };
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      const Value* const input = node.input(slot);
      if (input == nullptr || is_attention_bias(node, slot)) continue;
      consider(*input, kind_of(*input->producer) == Kind::boundary);
    }
    for (const Value& output : node.outputs) consider(output, true);
    // Asking the vendor's compiler for a kernel that the chip lacks would fail a conversion that works
    // without.
    const bool lacks_kernel = context_.for_vendor && kind_of(node) == Kind::convolution &&
                              context_.chip != nullptr && !context_.chip->float32_cube;
    if (wide && !lacks_kernel) context_.wide_nodes.push_back(node.name);
    if (!reason.empty()) context_.causes.push_back({node.name, reason});
    return wide;
  }

  // A node that only moves or compares values that are in float32 anyway would just lose digits.
  bool gains_nothing(const Node& node) const {
    const bool computes =
        kind_of(node) != Kind::view && kind_of(node) != Kind::move && was_float32(node.output());
    const auto is_variable = [&](const Value* input) {
      return was_float32(input) && input->constant() == nullptr;
    };
    const auto is_narrow = [&](const Value* input) {
      return is_variable(input) && input->type.dtype == DType::f16;
    };
    return !computes && std::ranges::any_of(node.inputs(), is_variable) &&
           std::ranges::none_of(node.inputs(), is_narrow);
  }

  PassContext& context_;
  std::vector<Misfit> misfits_;
  std::vector<bool> was_float32_;
  std::vector<Node*> needless_casts_;
};

}  // namespace

void choose_precision(Graph& graph, PassContext& context) {
  if (context.precision == Precision::origin) return;
  Narrowing narrowing(graph, context);
  narrowing.narrow(graph);
  narrowing.bypass_needless_casts();
}

}  // namespace omforge
