#include "import/air/node.h"

#include "import/tensorflow/channels.h"

namespace omforge::air {

bool has_input(const SourceNode& n, size_t slot) {
  return slot < n.inputs().size() && !n.input_name(slot).empty();
}

Bytes layout_of(const SourceNode& n, size_t slot) {
  return Descriptor::parse(raw_attribute(n.def(), input_descriptor, slot)).layout;
}

bool channels_are_last(const SourceNode& n, bool by_default) {
  for (const Bytes label : {n.text("data_format"), layout_of(n)}) {
    if (label.size() >= 4) return label.ends_with('C');
  }
  return by_default;
}

Values with_channels_first(SourceNode& n, bool are_last, const std::function<Value*(Term)>& work) {
  if (!are_last || n.rank() <= 2) return {work(n.in(0))};
  return {tensorflow::channels_last(n.term(work(tensorflow::channels_first(n.in(0)))))};
}

DType type_attribute(const SourceNode& n, Bytes name, DType otherwise) {
  for (Fields in(raw_attribute(n.def(), name)); in.next();) {
    if (in.number() != 3 && in.number() != 15) continue;
    const int64_t number = in.integer();
    const std::optional<DType> dtype = find_dtype(&DTypeInfo::api, number);
    support(dtype.has_value(), "the element type {} is not supported", number);
    return *dtype;
  }
  return otherwise;
}

Value* attribute_as_input(SourceNode& n, Bytes name) {
  const Bytes raw = raw_attribute(n.def(), name);
  require(!raw.empty(), "it lacks the attribute {}", name);
  const std::optional<Bytes> rows = find_field(raw, 14);
  if (!rows) return find_field(raw, 1) ? n.ints(n.integers(name)) : n.reshape(n.ints({n.integer(name)}), {});
  Ints values;
  int64_t count = 0;
  for (Fields row(*rows); row.next(); ++count) {
    for (Fields in(row.bytes()); in.next();) in.append(values);
  }
  return n.reshape(n.ints(values), {count, std::ssize(values) / std::max<int64_t>(count, 1)});
}

Values as_own(SourceNode& n, Bytes op, const Values& inputs, const Attrs& others) {
  Attrs attrs;
  for (const auto& [name, usual] : find_op(op)->attrs) {
    if (raw_attribute(n.def(), name).empty()) continue;
    const auto read = [&, name = name]<class T>(const T& otherwise) -> AttrValue {
      if constexpr (std::is_same_v<T, int64_t>) {
        const bool is_type = name == "dst_type" || name == "dtype";
        return is_type ? info(type_attribute(n, name, DType::f32)).api : n.integer(name, otherwise);
      } else if constexpr (std::is_same_v<T, float>) {
        return n.real(name, otherwise);
      } else if constexpr (std::is_same_v<T, bool>) {
        return n.flag(name, otherwise);
      } else if constexpr (std::is_same_v<T, DType>) {
        return type_attribute(n, name, otherwise);
      } else if constexpr (std::is_same_v<T, std::string>) {
        return std::string(n.text(name, otherwise));
      } else if constexpr (std::is_same_v<T, Strings>) {
        const std::vector<Bytes> texts = n.def().attribute(name).texts;
        return Strings(texts.begin(), texts.end());
      } else {
        return n.integers(name);
      }
    };
    attrs.push_back({name, std::visit(read, usual)});
  }
  attrs.insert(attrs.end(), others.begin(), others.end());
  return n.add_multiple(op, inputs, std::move(attrs));
}

}  // namespace omforge::air
