#include "driver/run/samples.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "support/error.h"
#include "support/folders.h"
#include "support/number.h"
#include "support/text.h"

namespace omforge {
namespace {

namespace fs = std::filesystem;

bool exists(std::string_view path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool is_folder(const Sample::File& file) {
  std::error_code ignored;
  return is_directory(file.path, ignored);
}

bool holds_array(const fs::path& file) {
  const fs::path extension = file.extension();
  return extension == ".npy" || extension == ".npz" || extension == ".bin" || extension == ".txt";
}

std::vector<fs::path> arrays_under(const fs::path& folder) {
  std::vector<fs::path> files = files_under(folder);
  std::erase_if(files, std::not_fn(holds_array));
  for (fs::path& file : files) file = folder / file;
  return files;
}

// "model_output_12.bin" is "model_output_" and 12.
struct NumberedName {
  std::string start;
  std::optional<size_t> number;

  explicit NumberedName(const fs::path& file) : start(file.stem()) {
    const size_t digits = start.find_last_not_of("0123456789") + 1;
    number = number_in<size_t>(std::string_view(start).substr(digits));
    start.resize(digits);
  }
};

// The numbered files whose names start as `chosen` wants, in order.
template <class Choose>
std::vector<Sample::File> numbered_files(const fs::path& folder, const Choose& chosen) {
  std::map<size_t, fs::path> found;
  for (const fs::path& file : arrays_under(folder)) {
    const NumberedName name(file);
    if (!name.number || !chosen(name.start)) continue;
    if (const auto [earlier, added] = found.emplace(*name.number, file); !added) {
      throw Error(Code::bad_value,
                  fmt::format(R"("{}" and "{}" both have the number {})", earlier->second.string(),
                              file.string(), *name.number),
                  "give a folder that holds one run, or name the files one by one");
    }
  }
  std::vector<Sample::File> files;
  files.reserve(found.size());
  for (const auto& [number, file] : found) files.push_back({"", file});
  return files;
}

}  // namespace

// A path that exists is taken whole, whatever signs it has in it.
std::vector<Sample::File> files_among(std::span<const std::string> words) {
  std::vector<Sample::File> files;
  for (const std::string_view word : words) {
    for (const std::string_view item : exists(word) ? std::vector{word} : split(word, ',')) {
      const size_t equals = exists(item) ? std::string_view::npos : item.find('=');
      if (equals != std::string_view::npos)
        files.push_back({std::string(item.substr(0, equals)), item.substr(equals + 1)});
      else if (!trim(item).empty())
        files.push_back({"", exists(item) ? item : trim(item)});
    }
  }
  return files;
}

std::vector<Sample> find_inputs(std::span<const std::string> words) {
  const std::vector<Sample::File> files = files_among(words);
  if (std::ranges::none_of(files, is_folder)) return {{"", files}};
  if (files.size() == 1) {
    const auto one_run =
        numbered_files(files[0].path, [](std::string_view start) { return start == "input_"; });
    if (!one_run.empty()) return {{"", one_run}};
  }
  std::vector<Sample> samples;
  for (const Sample::File& folder : files) {
    const std::vector<fs::path> arrays = arrays_under(folder.path);
    if (arrays.empty() || (!samples.empty() && arrays.size() != samples.size())) {
      throw Error(Code::bad_value,
                  fmt::format("\"{}\" holds {} array file(s)", folder.path.string(), arrays.size()),
                  "give a folder for each input, with as many .npy or .bin files as the others");
    }
    samples.resize(arrays.size());
    for (size_t i = 0; i < arrays.size(); ++i) samples[i].files.push_back({folder.slot, arrays[i]});
  }
  std::set<std::string> names;
  for (Sample& sample : samples) {
    sample.name = sample.files.front().path.stem();
    if (names.insert(sample.name).second) continue;
    throw Error(Code::bad_value,
                fmt::format("two input files are named \"{}\", so their outputs would be too", sample.name),
                "rename one");
  }
  return samples;
}

Sample find_outputs(std::span<const std::string> words, const Sample& inputs) {
  Sample outputs{inputs.name, files_among(words)};
  if (outputs.files.size() != 1 || !is_folder(outputs.files[0])) return outputs;
  const fs::path folder = outputs.files[0].path;
  // msame writes "<input or model>_output_0.bin", and ais_bench "<input>_0.bin".
  const auto is_ours = [&](const std::string& start) {
    return inputs.name.empty() || start == inputs.name + "_" || start == inputs.name + "_output_";
  };
  outputs.files = numbered_files(folder, [&](const std::string& start) {
    return is_ours(start) && (start.ends_with("output_") || start.ends_with("output"));
  });
  if (outputs.files.empty()) outputs.files = numbered_files(folder, is_ours);
  if (outputs.files.empty()) {
    throw Error(Code::bad_value,
                fmt::format("\"{}\" holds no outputs{}", folder.string(),
                            inputs.name.empty() ? "" : fmt::format(" for \"{}\"", inputs.name)),
                "give a folder with .npy, .bin or .txt files whose names end with the outputs' numbers");
  }
  return outputs;
}

}  // namespace omforge
