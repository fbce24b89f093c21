#include "driver/job/job_files.h"

#include <set>

#include "device/vendor.h"
#include "driver/flags/options.h"
#include "driver/handover/vendor_command.h"
#include "driver/run/array_files.h"
#include "import/air/weight_files.h"
#include "import/onnx/external_data.h"
#include "support/folders.h"
#include "support/mapped_file.h"

namespace omforge {

namespace fs = std::filesystem;

Paths weights_beside_model(const Arguments& given) try {
  if (!is_among(given["framework"], "1|5")) return {};
  const fs::path model = given["model"];
  const auto file = MappedFile::open(model);
  Paths names = given["framework"] == "5" ? external_data(file->bytes())
                                          : air::weight_files(file->bytes(), model.parent_path());
  for (fs::path& name : names) name = model.parent_path() / name;
  // A model does not get to have a folder of its choice searched.
  std::erase_if(names, [](const fs::path& path) { return !is_file(path); });
  return names;
} catch (const std::exception&) {  // the conversion will say what is wrong
  return {};
}

Paths files_named(const Arguments& given) {
  Paths paths;
  for (const auto& [flag, value] : given.known) {
    if (value.empty() || flag->takes.kind == Takes::destination) continue;
    if (flag->takes.is_path()) paths.emplace_back(value);
    if (flag->takes.kind != Takes::arrays) continue;
    for (Sample::File& file : files_among({&value, 1})) paths.push_back(std::move(file.path));
  }
  for (const std::string& word : given.unknown) {
    if (const std::string_view path = path_in_unknown_word(word); is_file(path)) paths.emplace_back(path);
  }
  return paths;
}

Paths files_read(const Arguments& given) {
  Paths files;
  std::set<fs::path> seen;
  for (const Paths& paths : {files_named(given), weights_beside_model(given)}) {
    for (const fs::path& path : paths) {
      if (!seen.insert(path).second) continue;
      if (is_file(path)) {
        files.push_back(path);
      } else {
        for (const fs::path& name : files_under(path)) files.push_back(path / name);
      }
    }
  }
  return files;
}

Paths files_of_compiler(const fs::path& atc) {
  Paths files = is_file(atc) ? vendor_installation(atc) : Paths{};
  std::erase_if(files, [](const fs::path& path) { return !is_file(path); });
  return files;
}

Paths files_written(const Arguments& given) {
  Paths paths;
  const std::string output(given["output"]);
  const std::string_view mode = given["mode"];
  if (!output.empty() && !given.has("singleop") && !is_among(mode, "1|3|5|6")) {
    if (given["emit"] == "air") {
      paths = {output + ".air", output + ".keep_dtype"};
    } else {
      paths = {output + (mode == "7" ? ".om2" : mode == "30" ? ".exeom" : ".om")};
      if (given["save_original_model"] == "true") paths.emplace_back(output + "_original.om");
    }
  }
  for (const auto& [flag, value] : given.known) {
    const bool is_result = flag->route == Flag::ours || flag->name == "json";
    if (flag->takes.kind == Takes::destination && is_result && !value.empty() && !is_stream(value))
      paths.emplace_back(value);
  }
  return paths;
}

void refuse_clashes(const Arguments& given, const Paths& inputs) {
  const Paths outputs = files_written(given);
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    for (auto earlier = outputs.begin(); earlier != output; ++earlier) {
      if (place_of(*earlier) != place_of(*output)) continue;
      throw Error(Code::bad_value, fmt::format("the output \"{}\" would be written twice", output->string()),
                  "choose another name for it");
    }
    if (!is_file(*output)) continue;
    for (const fs::path& input : inputs) {
      const bool refits_in_place = output == outputs.begin() && input == given["refit"];
      if (!refits_in_place) refuse_to_replace({&input, 1}, *output);
    }
  }
}

}  // namespace omforge
