#include "import/open.h"

#include "import/air/import.h"
#include "import/caffe/import.h"
#include "import/onnx/external_data.h"
#include "import/onnx/import.h"
#include "import/tensorflow/import.h"
#include "support/error.h"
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

Allowance::Files all_files(const ModelFiles& files) {
  Allowance::Files all{files.model, files.weights};
  if (files.framework != Framework::onnx) return all;
  for (const std::filesystem::path& name : external_data(MappedFile::open(files.model)->bytes()))
    all.push_back(files.model.parent_path() / name);
  return all;
}

}  // namespace

Source open_model(const ModelFiles& files) {
  return [files, read = open_reader(files)](std::span<const InputShape> shapes) {
    const Allowance allowance([&] { return all_files(files); });
    return read(shapes);
  };
}

}  // namespace omforge
