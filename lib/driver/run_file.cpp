#include "driver/run_file.h"

#include "exec/run.h"
#include "om/load.h"
#include "support/text.h"
#include "tensor/npy.h"

namespace omforge {

std::string run_file(const std::filesystem::path& model, std::span<const std::string> inputs,
                     const std::filesystem::path& output_folder) {
  const om::ModelFile file = om::ModelFile::open(model);
  const om::LoadedModel loaded = om::load_model(file);
  std::vector<Tensor> arrays;
  for (const std::string& input : inputs) arrays.push_back(read_npy(input));

  std::string text;
  size_t index = 0;
  for (const Tensor& output : run(loaded.graph, loaded.plan, loaded.weights, arrays)) {
    const std::filesystem::path path = output_folder / fmt::format("output_{}.npy", index++);
    write_npy(path, output);
    text += fmt::format("Wrote {}  {}{}\n", printable(path.string()), name_of(output.dtype),
                        to_string(output.dims));
  }
  return text;
}

}  // namespace omforge
