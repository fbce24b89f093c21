#include "omforge/omforge.h"

#include <stdexcept>

#include "driver/job/job.h"
#include "driver/run/run_model.h"
#include "exec/run.h"
#include "om/inspect.h"
#include "om/load.h"
#include "support/parallel.h"
#include "support/process.h"

namespace omforge {
namespace {

Tensor tensor_of(const v1::Array& array) {
  const std::optional<DType> dtype = find_dtype(&DTypeInfo::name, std::string_view(array.dtype));
  if (!dtype)
    throw Error(Code::bad_value, fmt::format("there is no type \"{}\"", array.dtype), "use NumPy's name");
  if (element_count(array.dims) * size_of(*dtype) != std::ssize(array.bytes)) {
    throw Error(
        Code::bad_value,
        fmt::format("{} bytes are not a {}{}", array.bytes.size(), array.dtype, to_string(array.dims)),
        "give the bytes of every element");
  }
  const Tensor tensor(*dtype, array.dims);
  std::ranges::copy(array.bytes, tensor.data.get());
  return tensor;
}

}  // namespace

v1::Conversion v1::convert(const std::vector<std::string>& flags) {
  v1::Conversion result;
  Job job{.messages = {[&](std::string_view text) { result.text += text; }}};
  try {
    job.read_to_run("omforge", flags);
    if (job.arguments.has("batch"))
      throw Error(Code::bad_value, "the library has no --batch", "convert each job on a thread of its own");
    job.run();
    result.text += job.report.summary() + job.report.warnings();
    result.files.assign(job.report.files.begin(), job.report.files.end());
  } catch (const Interrupted& interrupted) {
    std::raise(interrupted.signal);  // it was held back while the vendor's compiler was stopped
    job.error.emplace(Code::vendor_failed, "the conversion was interrupted", "run it again");
  } catch (const std::exception&) {
    job.error = current_error();
  }
  limit_workers(processor_count());  // --jobs was for this conversion alone
  if (job.error) {
    result.error = static_cast<int>(job.error->code());
    result.text += job.error->report();
  }
  result.text += job.warning_lines();
  result.json = job.summary(2);
  return result;
}

std::string v1::inspect(const std::string& om_path) try {
  return om::inspect_json(om::open_to_inspect(om_path));
} catch (const Error& error) {
  throw std::runtime_error(error.report());
}

std::vector<v1::Array> v1::run(const std::string& om_path, const std::vector<v1::Array>& inputs) try {
  const om::ModelFile file = om::ModelFile::open(om_path);
  const om::LoadedModel model = om::load_model(file);
  std::vector<Tensor> tensors(inputs.size());
  std::ranges::transform(inputs, tensors.begin(), tensor_of);
  std::vector<v1::Array> outputs;
  for (const Tensor& output : as_delivered(model.graph, run_model(model, tensors))) {
    const std::byte* const data = output.data.get();
    outputs.push_back({std::string(name_of(output.dtype)), output.dims, {data, data + output.byte_size()}});
  }
  return outputs;
} catch (const Error& error) {
  throw std::runtime_error(error.report());
}

}  // namespace omforge
