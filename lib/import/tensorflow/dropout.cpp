#include "import/tensorflow/dropout.h"

#include "import/tensorflow/control.h"
#include "import/tensorflow/scope.h"

namespace omforge::tensorflow {
namespace {

// The old form is floor(share_to_keep + random), and the new one random >= share_to_drop.
Values mask(SourceNode& n) {
  const bool is_old = n.is("Floor");
  require(product(n.shape()) == 1, "a dropout's rate must be one number, not {}", to_string(n.shape()));
  const Region keep_all = [&](Target& target, const Values&) {
    return Values{Builder(target.graph(), n.name()).scalar(1, n.dtype())};
  };
  const Region refuse = [](Target&, const Values&) -> Values {
    throw Error(Code::unsupported_operator, "it drops elements at random", "freeze the model for inference");
  };
  Value* const one =
      choose(n, n.scope().target(), n.in(0).then("Equal", is_old ? 1 : 0), {}, keep_all, refuse)[0];
  return {is_old ? one : n.cast(one, DType::boolean)};
}

// Whether a tensor is tf.random.uniform(shape), which older versions still scale to the range from 0 to 1.
bool is_random(const Body& body, Edge edge) {
  return edge.node >= 0 && (body[edge].op == "RandomUniform" || body[edge].name.ends_with("/random_uniform"));
}

constexpr Importer mask_importer{"", mask};

}  // namespace

bool is_dropout_mask(const NodeDef& node) { return node.importer == &mask_importer; }

void disarm_dropout(Body& body) {
  for (NodeDef& node : body.nodes) {
    const bool is_old = node.op == "Floor" && node.inputs.size() == 1 && node.inputs[0].node >= 0;
    if (!is_old && node.op != "GreaterEqual") continue;
    const NodeDef& mixed = is_old ? body[node.inputs[0]] : node;
    const size_t share = is_old ? 0 : 1;
    if (mixed.inputs.size() != 2 || !is_random(body, mixed.inputs[1 - share])) continue;
    const bool is_named_so = node.name.find("drop") != Bytes::npos || node.name.find("Drop") != Bytes::npos;
    if (!is_named_so || (is_old && !mixed.op.starts_with("Add"))) continue;
    node.controls.push_back(node.inputs[0]);  // or it would pass for an output
    node.input_names = {mixed.input_names[share]};
    node.inputs = {mixed.inputs[share]};
    node.importer = &mask_importer;
  }
}

}  // namespace omforge::tensorflow
