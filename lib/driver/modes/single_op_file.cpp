#include "driver/modes/single_op_file.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/cast.h"
#include "driver/flags/flags.h"
#include "driver/flags/json_file.h"
#include "om/encode.h"
#include "support/text.h"

namespace omforge {
namespace {

using Json = nlohmann::json;
using Text = std::string_view;

std::string upper_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return text;
}

// An integer, or lists of them. The library alone would cast any fraction or huge number.
template <class T>
T whole(const Json& value) {
  for (const Json& item : value.flatten()) {
    const double number = item.is_number_float() ? item.get<double>() : 0;
    if (number != std::floor(number) || std::abs(number) >= 0x1p63)
      throw Json::type_error::create(302, fmt::format("{} is no 64-bit integer", number), nullptr);
  }
  return value.get<T>();
}

std::optional<DType> dtype_named(const std::string& word) {
  const std::string name = upper_case(word);
  if (is_among(name, "FP16|HALF")) return DType::f16;
  for (const DTypeInfo& row : dtypes) {
    if (name == upper_case(row.name) || name == row.vendor_name || "DT_" + name == row.vendor_name)
      return row.dtype;
  }
  return std::nullopt;
}

[[noreturn]] void refuse_tensor(std::string what) {
  throw Error(Code::bad_single_op_tensor, std::move(what),
              R"(describe each tensor as in {"format": "ND", "shape": [8, 16], "type": "float16"})");
}

Format format_named(const std::string& word) {
  const std::optional<Format> format = find_format(upper_case(word));
  if (!format) refuse_tensor(fmt::format("omforge has no format \"{}\"", word));
  return *format;
}

// One pair for each axis, of which the file lists those that are -1.
void check_ranges(const Json& tensor, const Ints& shape) {
  const auto ranges = whole<std::vector<Ints>>(tensor.value("shape_range", Json::array()));
  const bool are_pairs = std::ranges::all_of(ranges, [](const Ints& range) { return range.size() == 2; });
  if (are_pairs && std::ranges::count(shape, -1) == std::ssize(ranges)) return;
  throw Error(Code::bad_operator_setting,
              fmt::format("shape_range does not fit the shape {}", to_string(shape)),
              "give one [low, high] for each size that is -1");
}

std::string constant_bytes(const Json& values, const Type& type) {
  if (!values.is_array() || std::ssize(values) != type.size() || !type.layout.plain())
    refuse_tensor(fmt::format("const_value is not a list of the values of {}", type.str()));
  std::string bytes(type.byte_size(), '\0');
  auto* const data = reinterpret_cast<std::byte*>(bytes.data());
  for (int64_t i = 0; i < type.size(); ++i) {
    if (values[i].is_number_integer())
      set_element(data, type.dtype, i, values[i].get<int64_t>());
    else
      set_element(data, type.dtype, i, values[i].get<double>());
  }
  return bytes;
}

pb::TensorDescriptor descriptor(const Json& tensor, DType dtype, Format format, Format origin,
                                const Ints& shape, const Ints& origin_shape) {
  std::string attr_bytes;
  om::Writer message(attr_bytes);
  om::AttrWriter attrs(message, pb::TensorDescriptor::kAttrFieldNumber);
  attrs.integer("format_for_int", static_cast<int>(format));
  attrs.text("origin_format", name_of(origin));
  attrs.integer("origin_format_for_int", static_cast<int>(origin));
  attrs.integers("origin_shape", origin_shape);
  attrs.flag("origin_shape_initialized", true);

  pb::TensorDescriptor desc;
  desc.ParseFromString(attr_bytes);
  desc.set_name(tensor.value("name", ""));
  desc.set_dtype(static_cast<pb::WireType>(info(dtype).wire));
  desc.mutable_shape()->mutable_dim()->Assign(shape.begin(), shape.end());
  desc.set_layout(std::string(name_of(format)));
  desc.set_device_type("NPU");
  desc.set_real_dim_cnt(std::ssize(origin_shape));
  return desc;
}

// Adds the tensor's part to the file's name.
SingleOp::Port read_port(const Json& tensor, bool is_input, std::string& stem) {
  const std::string type_name = tensor.value("type", "");
  const std::string format_name = tensor.value("format", "");
  if (!tensor.contains("shape")) refuse_tensor("a tensor has no shape");
  const auto shape = whole<Ints>(tensor.at("shape"));
  const std::string dims = join(shape, "", [](int64_t dim) { return fmt::format("_{}", dim); });
  SingleOp::Port port;
  if (is_input && upper_case(type_name) == "UNDEFINED" && upper_case(format_name) == "RESERVED") {
    stem += "_28_40" + dims;
    port.desc.set_layout("FORMAT_RESERVED");
    return port;
  }
  const std::optional<DType> dtype = dtype_named(type_name);
  if (!dtype) refuse_tensor(fmt::format("omforge has no type \"{}\"", type_name));
  const Format format = format_named(format_name);
  const Format origin = format_named(tensor.value("origin_format", format_name));
  stem += fmt::format("_{}_{}{}", info(*dtype).api, static_cast<int>(format), dims);
  check_ranges(tensor, shape);

  const auto origin_shape = whole<Ints>(tensor.value("origin_shape", Json(shape)));
  port.desc = descriptor(tensor, *dtype, format, origin, shape, origin_shape);
  port.desc.set_input_tensor(is_input);
  port.desc.set_output_tensor(!is_input);
  port.type = Type::of(*dtype, shape);
  if (std::ranges::any_of(shape, [](int64_t dim) { return dim < 0; })) return port;
  if (is_blocked(format) && !is_blocked(origin)) {
    const Layout layout{format, origin, static_cast<int16_t>(shape.empty() ? 0 : shape.back())};
    element_count(origin_shape);
    port.type = Type::of(*dtype, origin_shape, layout);
    if (!Storage::suits(layout, origin_shape) || port.type->stored_sizes() != shape) {
      refuse_tensor(fmt::format("{} is not the shape of {} in {}", to_string(shape), to_string(origin_shape),
                                name_of(format)));
    }
  }
  if (is_input && tensor.value("is_const", false))
    port.value = constant_bytes(tensor.value("const_value", Json()), *port.type);
  return port;
}

// False if there is no such type.
bool read_value(const std::string& type, const Json& value, pb::AttrDef& def) {
  const auto fill = [&]<class T>(pb::AttrList::Kind kind, auto* items, const T&) {
    def.mutable_list()->set_val_type(kind);
    using List = std::vector<T>;
    for (T item : std::is_integral_v<T> ? whole<List>(value) : value.get<List>()) items->Add(std::move(item));
  };
  if (type == "bool") {
    def.set_b(value.get<bool>());
  } else if (type == "int") {
    def.set_i(whole<int64_t>(value));
  } else if (type == "float") {
    def.set_f(value.get<float>());
  } else if (type == "string") {
    def.set_s(value.get<std::string>());
  } else if (type == "data_type") {
    const std::optional<DType> named = value.is_string() ? dtype_named(value) : std::nullopt;
    def.set_dt(named ? info(*named).api : whole<int64_t>(value));
  } else if (type == "list_bool") {
    fill(pb::AttrList::VT_LIST_BOOL, def.mutable_list()->mutable_b(), bool{});
  } else if (type == "list_int") {
    fill(pb::AttrList::VT_LIST_INT, def.mutable_list()->mutable_i(), int64_t{});
  } else if (type == "list_float") {
    fill(pb::AttrList::VT_LIST_FLOAT, def.mutable_list()->mutable_f(), float{});
  } else if (type == "list_string") {
    fill(pb::AttrList::VT_LIST_STRING, def.mutable_list()->mutable_s(), std::string{});
  } else if (type == "list_list_int") {
    pb::IntLists& rows = *def.mutable_list_list_int();
    for (const Ints& row : whole<std::vector<Ints>>(value))
      rows.add_list_list_i()->mutable_list_i()->Assign(row.begin(), row.end());
  } else {
    return false;
  }
  return true;
}

pb::AttrEntry read_attr(const Json& attr) {
  constexpr auto example = R"(write each as in {"name": "axes", "type": "list_int", "value": [1]})";
  pb::AttrEntry entry;
  entry.set_key(attr.value("name", ""));
  if (entry.key().empty()) throw Error(Code::no_attribute_name, "an attribute has no name", example);
  const std::string type = attr.value("type", "");
  std::string fault = fmt::format("there is no type \"{}\"", type);
  try {
    if (read_value(type, attr.at("value"), *entry.mutable_value())) return entry;
  } catch (const Json::exception& error) {
    fault = error.what();
  }
  throw Error(Code::bad_attribute_value, fmt::format("in the attribute \"{}\", {}", entry.key(), fault),
              example);
}

bool is_file_name(Text name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-';
  };
  return !name.empty() && name != "." && name != ".." && std::ranges::all_of(name, is_plain);
}

SingleOp read_entry(const Json& entry, size_t position) {
  constexpr size_t longest_stem = 128;
  SingleOp op{.type = entry.value("op", "")};
  if (!is_file_name(op.type)) {
    throw Error(Code::no_single_op_type, "\"op\" is missing, or is no operator's type",
                R"(name the operator, as in "op": "Add")");
  }
  std::string stem = fmt::format("{}_{}", position, op.type);
  for (const Json& tensor : entry.value("input_desc", Json::array()))
    op.inputs.push_back(read_port(tensor, /*is_input=*/true, stem));
  for (const Json& tensor : entry.value("output_desc", Json::array()))
    op.outputs.push_back(read_port(tensor, /*is_input=*/false, stem));
  for (const Json& attr : entry.value("attr", Json::array())) op.attrs.push_back(read_attr(attr));
  const std::string name = entry.value("name", "").substr(0, longest_stem);
  op.file_stem = is_file_name(name) ? name : stem.substr(0, longest_stem);
  return op;
}

Json read_list(const std::filesystem::path& path) {
  const auto refuse = [&](Code code, Text why) {
    return Error(
        code, fmt::format("cannot read \"{}\" (--singleop): {}", path.string(), why),
        R"(give a file with a JSON list of entries, each with "op", "input_desc" and "output_desc")");
  };
  try {
    Json list = read_json(path);
    if (!list.is_array() || list.empty())
      throw refuse(Code::bad_single_op_json, "it is no list of operators");
    return list;
  } catch (const Json::exception& error) {
    throw refuse(Code::bad_single_op_json, error.what());
  }
}

}  // namespace

std::vector<SingleOp> read_single_ops(const std::filesystem::path& path) {
  std::vector<SingleOp> ops;
  for (const Json& entry : read_list(path)) {
    const std::string place = fmt::format("entry {} of {}", ops.size(), path.string());
    try {
      // Such an entry only tells the vendor's compiler how to treat the later ones.
      if (entry.value("compile_flag", Json()) != 1) ops.push_back(read_entry(entry, ops.size()));
    } catch (Error& error) {
      error.locate(place);
      throw;
    } catch (const Json::exception& error) {
      throw Error(Code::bad_json, fmt::format("{}: {}", place, error.what()),
                  "correct the entry's structure");
    }
  }
  return ops;
}

}  // namespace omforge
