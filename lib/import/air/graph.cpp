// Constants, copies and For.
#include "import/air/node.h"
#include "import/air/weight_files.h"
#include "import/tensorflow/control.h"
#include "import/tensorflow/scope.h"

namespace omforge::air {
namespace {

namespace fs = std::filesystem;

MappedFiles& files_of(const SourceNode& n) {
  return static_cast<const Model&>(n.scope().context().model).files;
}

Values weight_in(SourceNode& n, const std::shared_ptr<const MappedFile>& file, Bytes bytes, DType dtype,
                 const Ints& sizes) {
  const int64_t needed = element_count(sizes) * size_of(dtype);
  if (std::ssize(bytes) != needed) {
    fail(Code::unloadable_model, "it has {} bytes, but {}{} needs {}", bytes.size(), name_of(dtype),
         to_string(sizes), needed);
  }
  return {n.constant(Weight(file, bytes.data(), dtype, sizes))};
}

Values weight_apart(SourceNode& n, const fs::path& location, DType dtype, const Ints& sizes) {
  const auto file = files_of(n).beside(location);
  const Bytes rest = file->bytes().substr(std::min<size_t>(n.integer("offset"), file->bytes().size()));
  return weight_in(n, file, rest.substr(0, element_count(sizes) * size_of(dtype)), dtype, sizes);
}

Values constant(SourceNode& n) {
  const std::optional<Bytes> tensor = find_field(raw_attribute(n.def(), "value"), 12);
  require(tensor.has_value(), "it has no value");
  const Descriptor descriptor = Descriptor::parse(find_field(*tensor, 1).value_or(""));
  const Bytes data = find_field(*tensor, 2).value_or("");
  if (data.empty() && !n.text("location").empty())
    return weight_apart(n, n.text("location"), descriptor.dtype(), descriptor.sizes);
  // MindSpore gives an empty list no shape.
  const Ints sizes = data.empty() && descriptor.sizes.empty() ? Ints{0} : descriptor.sizes;
  return weight_in(n, files_of(n).model(), data, descriptor.dtype(), sizes);
}

Values file_constant(SourceNode& n) {
  fs::path location = n.text("location", n.text("file_path"));
  support(!location.empty(), "it names its file only by an id");
  if (n.text("location").empty()) location = moved_with_model(location, files_of(n).folder());
  return weight_apart(n, location, type_attribute(n, "dtype", DType::f32), n.integers("shape"));
}

// The counter, the limit and the step travel with the loop's own values.
Values counted_loop(SourceNode& n) {
  using tensorflow::Target;
  require(n.inputs().size() >= 3, "it needs a start, a limit and a step");
  const auto test = [&](Target& target, const Values& state) -> Values {
    Builder builder(target.graph(), n.name());
    const Term left = Term(builder, state[1]) - state[0];
    return {(left * Term(builder, state[2]).then("Sign")).then("Greater", 0)};
  };
  const auto body = [&](Target& target, const Values& state) {
    Values arguments(state.begin() + 2, state.end());
    arguments[0] = state[0];
    Values next = n.scope().call(n.text("body"), n.name(), target, arguments);
    next.insert(next.begin(),
                {Builder(target.graph(), n.name()).add("Add", {state[0], state[2]}), state[1], state[2]});
    return next;
  };
  const Values state = tensorflow::repeat(n, n.inputs(), test, body);
  return {state.begin() + 3, state.end()};
}

Values dropout(SourceNode& n) {
  return {n.flag("scale_train", true) ? n.in(0) : n.in(0) * (1 - n.real("dropout_ratio", 0.5F))};
}

constexpr Importer importers[] = {
    {"Const", constant},   {"Constant", constant},      {"Dropout", dropout}, {"FileConstant", file_constant},
    {"For", counted_loop}, {"TensorMove", first_input},
};

}  // namespace

std::span<const Importer> graph_importers() { return importers; }

}  // namespace omforge::air
