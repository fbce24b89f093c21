#include "import/onnx/attributes.h"

#include <algorithm>

namespace omforge::onnx {

const AttributeProto* Attributes::attribute(Bytes name) const {
  const auto found = std::ranges::find(proto_.attributes, name, &AttributeProto::name);
  return found == proto_.attributes.end() ? nullptr : &*found;
}

int64_t Attributes::integer(Bytes name, int64_t otherwise) const {
  const AttributeProto* found = attribute(name);
  if (found == nullptr) return otherwise;
  if (found->ints.size() == 1) return found->ints[0];
  return found->f != 0 ? truncate<int64_t>(found->f) : found->i;
}

int64_t Attributes::integer(Bytes name) const {
  require(has(name), "the attribute {} is missing", name);
  return integer(name, 0);
}

float Attributes::real(Bytes name, float otherwise) const {
  const AttributeProto* found = attribute(name);
  if (found == nullptr) return otherwise;
  return found->i != 0 ? static_cast<float>(found->i) : found->f;
}

std::string Attributes::text(Bytes name, Bytes otherwise) const {
  const AttributeProto* found = attribute(name);
  return std::string(found != nullptr ? found->s : otherwise);
}

Ints Attributes::integers(Bytes name, Ints otherwise) const {
  const AttributeProto* found = attribute(name);
  if (found != nullptr && found->is_integer) return {found->i};
  if (found != nullptr && !found->ints.empty()) return found->ints;
  return otherwise;
}

Ints Attributes::window_pads(size_t axes) const {
  const Ints given = integers("pads", Ints(2 * axes));
  require(given.size() == 2 * axes, "pads has {} entries for {} axes", given.size(), axes);
  Ints pairs;
  pairs.reserve(given.size());
  for (size_t i = 0; i < axes; ++i) pairs.insert(pairs.end(), {given[i], given[i + axes]});
  return pairs;
}

}  // namespace omforge::onnx
