#include "import/onnx/tensors.h"

#include <charconv>

#include "support/error.h"

namespace omforge::onnx {
namespace {

namespace fs = std::filesystem;

Bytes entry(const TensorProto& tensor, Bytes key) {
  const auto found = tensor.external.find(key);
  return found == tensor.external.end() ? Bytes{} : found->second;
}

size_t number_entry(const TensorProto& tensor, Bytes key, size_t otherwise) {
  const Bytes text = entry(tensor, key);
  if (!text.empty() && std::from_chars(text.begin(), text.end(), otherwise).ec != std::errc{}) {
    fail(Code::unloadable_model, "the tensor \"{}\" has the {} \"{}\"", tensor.name, key, text);
  }
  return otherwise;
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

std::shared_ptr<const MappedFile> TensorSource::external_file(Bytes location) {
  std::shared_ptr<const MappedFile>& file = external_[location];
  if (file) return file;

  // A model must not be able to pull any file of the user's into the output. Its data may lie under its
  // folder, or, as in a download cache where both are links, under the folder of the file that it really is.
  const fs::path path = path_.parent_path() / location;
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error) {
    throw Error(Code::unreadable_file,
                fmt::format("cannot read the model's weights, \"{}\": {}", path.string(), error.message()),
                "copy that file along with the model");
  }
  if (!lies_in(real, fs::canonical(fs::absolute(path_).parent_path())) &&
      !lies_in(real, fs::canonical(path_).parent_path())) {
    throw Error(Code::unloadable_model,
                fmt::format("the model's weights, \"{}\", lie outside its folder", location),
                "save the model with its external data beside it");
  }
  return file = MappedFile::open(real);
}

Weight TensorSource::weight(const TensorProto& tensor) {
  const DType dtype = dtype_from(tensor.type);
  const auto size = static_cast<size_t>(element_count(tensor.dims) * size_of(dtype));
  std::shared_ptr<const void> owner = model_;
  Bytes bytes;
  if (!tensor.external.empty()) {
    const auto file = external_file(entry(tensor, "location"));
    const size_t offset = std::min(number_entry(tensor, "offset", 0), file->bytes().size());
    bytes = file->bytes().substr(offset, number_entry(tensor, "length", size));
    owner = file;
  } else if (tensor.raw_data) {
    bytes = *tensor.raw_data;
  } else {
    const auto storage = std::make_shared<std::string>();
    bytes = tensor.listed_values(dtype, *storage);
    if (bytes.data() == storage->data()) owner = storage;
  }
  if (bytes.size() != size) {
    fail(Code::unloadable_model, "the tensor \"{}\" has {} bytes, but {}{} needs {}", tensor.name,
         bytes.size(), name_of(dtype), to_string(tensor.dims), size);
  }
  return {owner, bytes.data(), dtype, tensor.dims};
}

std::vector<fs::path> TensorSource::files() const {
  std::vector<fs::path> paths{path_};
  for (const auto& [location, file] : external_) paths.push_back(path_.parent_path() / location);
  return paths;
}

}  // namespace omforge::onnx
