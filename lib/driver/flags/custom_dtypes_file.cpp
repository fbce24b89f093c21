#include "driver/flags/custom_dtypes_file.h"

#include "support/config_file.h"
#include "support/text.h"

namespace omforge {
namespace {

using Text = std::string_view;

[[noreturn]] void refuse(std::string what) {
  throw Error(Code::bad_value, std::move(what),
              "write lines such as conv1::InputDtype:float16,float16,OutputDtype:float32 or "
              "OpType::Relu:InputDtype:float32,OutputDtype:float32");
}

std::vector<DType> dtypes_in(Text list) {
  std::vector<DType> found;
  for (const Text word : split(list, ',')) {
    const Text name = trim(word) == "float" ? "float32" : trim(word);
    if (name.empty()) continue;
    const std::optional<DType> dtype = find_dtype(&DTypeInfo::name, name);
    if (!dtype) refuse(fmt::format("there is no type \"{}\"", name));
    found.push_back(*dtype);
  }
  return found;
}

void read_line(Text line, CustomDTypes& custom) {
  constexpr Text type_mark = "OpType::";
  constexpr Text input_mark = "InputDtype:";
  constexpr Text output_mark = "OutputDtype:";
  const size_t outputs = std::min(line.rfind(output_mark), line.size());
  const size_t inputs = std::min(line.rfind(input_mark), outputs);
  const bool is_type = line.starts_with(type_mark);
  Text name = line.substr(0, inputs).substr(is_type ? type_mark.size() : 0);
  name = name.substr(0, name.find_last_not_of(": \t") + 1);
  if (inputs == line.size() || name.empty()) refuse(fmt::format("\"{}\" lacks a name or its types", line));
  const auto after = [&](Text mark, size_t begin, size_t end) {
    return dtypes_in(begin == end ? "" : line.substr(0, end).substr(begin + mark.size()));
  };
  (is_type ? custom.by_type : custom.by_node)[std::string(trim(name))] = {
      after(input_mark, inputs, outputs), after(output_mark, outputs, line.size())};
}

}  // namespace

CustomDTypes read_custom_dtypes(const Arguments& given) {
  CustomDTypes custom;
  if (!given.has("customize_dtypes")) return custom;
  for (const auto& [number, line] : numbered_lines(given["customize_dtypes"])) {
    try {
      if (!line.starts_with('#')) read_line(line, custom);
    } catch (Error& error) {
      error.locate(fmt::format("line {} of {} (--customize_dtypes)", number, given["customize_dtypes"]));
      throw;
    }
  }
  return custom;
}

}  // namespace omforge
