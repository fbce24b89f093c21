#include "import/framework.h"

#include <set>

#include "import/fields.h"
#include "support/text.h"

namespace omforge {
namespace {

struct About {
  Framework framework;
  std::string_view name;
  std::string_view recorded;
  std::string_view flags;
};

constexpr About frameworks[] = {
    {Framework::caffe, "Caffe", "Caffe", "--framework=0 --model=NET.prototxt --weight=NET.caffemodel"},
    {Framework::air, "AIR", "MindSpore", "--framework=1"},
    {Framework::tensorflow, "TensorFlow", "TensorFlow", "--framework=3"},
    {Framework::onnx, "ONNX", "Onnx", "--framework=5"}};

const About& about(Framework framework) {
  return *std::ranges::find(frameworks, framework, &About::framework);
}

// Files that are often taken for a model, by how they start.
struct Stranger {
  Bytes start;
  std::string_view what;
  std::string_view fix;
};

constexpr Stranger strangers[] = {
    {"version https://git-lfs", "a Git LFS pointer, not the model", "fetch the model with: git lfs pull"},
    {"PK\x03\x04", "a ZIP archive, such as a PyTorch checkpoint",
     "export it with torch.onnx.export, and give --framework=5"},
    {"\x89HDF", "an HDF5 file, such as a Keras model",
     "freeze it as a TensorFlow graph, and give --framework=3"},
    {"\x1f\x8b", "compressed with gzip", "unpack it with tar -xf, or gunzip"},
    {"\xff\xfe", "text in UTF-16", "save it as UTF-8"},
    {"IMOD", "an .om file, which is converted already", "give the model that it was made from"}};

// The numbers of a message's fields, negated for those that hold one number. Empty if it is no message.
std::set<int64_t> outline(Bytes message) try {
  std::set<int64_t> numbers;
  for (Fields in(message); in.next();) numbers.insert(in.delimited() ? in.number() : -int64_t{in.number()});
  return numbers;
} catch (const Error&) {
  return {};
}

std::optional<Framework> framework_of_binary(Bytes bytes) {
  const std::set<int64_t> top = outline(bytes);
  const auto inside = [&](uint32_t number, int64_t inner) {
    return top.contains(number) && !top.contains(-int64_t{number}) &&
           outline(*find_field(bytes, number)).contains(inner);
  };
  if (top.contains(-1)) {  // a version: of ONNX, or of a SavedModel, which holds graphs
    if (top.contains(7)) return Framework::onnx;
    return inside(2, 2) ? std::optional(Framework::tensorflow) : std::nullopt;
  }
  if (inside(7, 6)) return Framework::air;                         // a graph with operators
  if (inside(1, 1) && inside(1, 2)) return Framework::tensorflow;  // a node with a name and a type
  if (inside(100, 1) || inside(2, 4)) return Framework::caffe;     // a layer with a name, new form or old
  return std::nullopt;
}

std::optional<Framework> framework_of_text(Bytes bytes) {
  constexpr size_t most_read = 1 << 16;
  for (const Bytes line : split(bytes.substr(0, most_read), '\n')) {
    const Bytes word = trim(line.substr(0, line.find_first_of("{:")));
    if (word == "layer" || word == "layers") return Framework::caffe;
    if (word == "node") return Framework::tensorflow;
  }
  return std::nullopt;
}

}  // namespace

Framework framework_numbered(std::string_view number) {
  ensure(number.size() == 1, "--framework was not checked");
  return static_cast<Framework>(number[0] - '0');
}

std::string_view recorded_name(Framework framework) { return about(framework).recorded; }

void loading(const std::filesystem::path& path, Bytes bytes, Framework framework,
             const std::function<void(Bytes)>& parse) {
  const auto refuse = [&](Code code, std::string_view reason, std::string fix) {
    throw Error(code, fmt::format("cannot load \"{}\": {}", path.string(), reason), std::move(fix));
  };
  if (bytes.empty()) refuse(Code::unloadable_model, "the file is empty", "");
  for (const auto& [start, what, fix] : strangers) {
    if (bytes.starts_with(start))
      refuse(Code::unloadable_model, fmt::format("it is {}", what), std::string(fix));
  }
  try {
    parse(bytes);
  } catch (const Error& error) {
    if (bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3") {
      refuse(Code::unloadable_model, "it is a TensorFlow Lite model",
             "convert it with tf2onnx --tflite, and give --framework=5");
    }
    if (trim(bytes.substr(0, 256)).starts_with("<!DOCTYPE")) {
      refuse(Code::unloadable_model, "it is a web page, not the model",
             "download the file that the page shows, from its raw link");
    }
    std::optional<Framework> likely = framework_of_binary(bytes);
    if (!likely) likely = framework_of_text(bytes);
    const std::string_view name = about(framework).name;
    if (likely && likely != framework) {
      refuse(Code::unloadable_model, fmt::format("it looks like {}, not {}", about(*likely).name, name),
             fmt::format("give {}", about(*likely).flags));
    }
    const bool may_be_other = !likely && error.code() == Code::unloadable_model;
    refuse(error.code(), error.headline() + (may_be_other ? fmt::format(" ({} was expected)", name) : ""),
           error.fix());
  }
}

}  // namespace omforge
