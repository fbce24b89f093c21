#include "import/open.h"

#include <set>
#include "exec/fold.h"
#include "import/air/import.h"
#include "import/caffe/import.h"
#include "import/onnx/external_data.h"
#include "import/onnx/import.h"
#include "import/tensorflow/import.h"
#include "support/error.h"
#include "support/folders.h"
#include "support/mapped_file.h"
#include "tensor/allowance.h"

namespace omforge {
namespace {

Source open_reader(const ModelFiles& files) {
  switch (files.framework) {
    case Framework::caffe: return open_caffe(files);
    case Framework::air: return open_air(files.model, files.outputs);
    case Framework::tensorflow: return open_tensorflow(files.model, files.outputs);
    case Framework::onnx: break;
  }
  return open_onnx(files.model, files.outputs, files.custom);
}

int64_t total_size(const ModelFiles& files) {
  int64_t size = size_of_file(files.model) + size_of_file(files.weights);
  if (files.framework != Framework::onnx) return size;
  std::set<std::filesystem::path> places;  // a model may spell one name in many ways
  for (const std::filesystem::path& name : external_data(MappedFile::open(files.model)->bytes())) {
    const std::filesystem::path place = place_of(files.model.parent_path() / name);
    if (places.insert(place).second) size += size_of_file(place);
  }
  return size;
}

}  // namespace

Source open_model(const ModelFiles& files) {
  return [files, read = open_reader(files)](std::span<const InputShape> shapes) {
    const auto model_bytes = [&] { return total_size(files); };
    const FoldBudget budget(model_bytes);
    const Allowance allowance(model_bytes);
    return read(shapes);
  };
}

}  // namespace omforge
