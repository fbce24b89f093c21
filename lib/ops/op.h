// The operator table. Operators are the vendor's, with the vendor's names for ports and attributes.
#pragma once

#include <span>

#include "core/elementwise.h"
#include "ir/graph.h"
#include "support/error.h"

namespace omforge {

class Lowering;
using Types = std::vector<Type>;

// What passes need to know of an operator, so that they need not know its name.
enum class Kind : uint8_t {
  boundary,  // Data, Const and NetOutput
  control,   // chooses among its subgraphs, or repeats them
  view,      // the same bytes under another shape
  move,      // every output element is an input element
  cast,
  recode,  // quantises, or the reverse, between any layouts; or reads bits as another type
  elementwise,
  reduce,
  normalize,  // the result's size does not follow the input's
  window,     // pools or resamples each channel of an image
  sample,     // reads an image at places that are data. Inputs: image, places
  recurrent,
  convolution,  // inputs: image, filter, bias
  product,      // inputs: left, right, bias
  group,        // several of the others, as one launch
};

struct OpDef {
  std::string_view signature;
  Kind kind;

  // The element types and dims of the outputs. Refuses inputs and attributes that do not fit.
  Types (*infer)(const Node&) = nullptr;
  // Emits the kernels that compute the node, in whatever layouts its values have.
  // Null means that it has none, and turns into other operators once its shapes are known.
  void (*lower)(const Node&, Lowering&) = nullptr;
  // Whether the chip can run the node with its float tensors in this blocked layout. Null means never.
  bool (*works_in)(const Node&, const Layout&) = nullptr;
  // The result for a constant first input, without reading it. Null means that it must be computed.
  Weight (*recipe)(const Node&, const Weight&) = nullptr;
  // Whether the places along an axis of an input are computed apart from each other, so that spare ones at
  // its end harm no result. Null means never.
  bool (*keeps_apart)(const Node&, size_t slot, int64_t axis) = nullptr;

  Function function = {};  // of an elementwise operator
};

// The usual `keeps_apart`: the items of the first input's batch.
inline bool by_item(const Node&, size_t slot, int64_t axis) { return slot == 0 && axis == 0; }

struct Op : Signature {
  const OpDef* def;
};

const Op* find_op(std::string_view name);  // null if there is none

inline const OpDef& def_of(const Node& node) { return *static_cast<const Op*>(node.op)->def; }
inline Kind kind_of(const Node& node) { return def_of(node).kind; }

// Whether an input follows its node into a blocked layout. Indices and constant scalars stay plain.
inline bool takes_layout(const Value& input) {
  return is_float(input.type.dtype) && (input.constant() == nullptr || input.constant()->size() != 1);
}

// Adds a node whose output types are still to be set.
Node& add_node(Graph& graph, std::string_view op, std::string name, const Values& inputs, Attrs attrs,
               Node* before = nullptr);

// Checks a node's inputs against its signature and applies its shape rule.
Types infer_types(const Node& node);
// Gives each dim that depends on the node's data, or might seem negative, a symbol of its own.
Types with_symbols(const Node& node, Types types);

// Whether it can be planned and lowered as it is: all its shapes are fixed, and it has kernels.
bool is_fixed(const Node& node);
bool is_fixed(const Graph& graph);

// "node "conv1" (Conv2D)", for messages.
std::string describe(const Node& node);

// Does some work on a node, and names the node in any error.
template <class Work>
decltype(auto) located(const Node& node, const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    error.locate(describe(node));
    throw;
  }
}

// Each family's rows, in the file of that name.
std::span<const OpDef> aipp_ops(), attention_ops(), control_ops(), cube_ops(), elementwise_ops(), graph_ops(),
    group_ops(), image_ops(), index_ops(), move_ops(), norm_ops(), pool_ops(), quantize_ops(),
    recurrent_ops(), reduce_ops(), sample_ops(), sizes_ops(), suppress_ops();

}  // namespace omforge
