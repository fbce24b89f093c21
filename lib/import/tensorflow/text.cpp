// A GraphDef in text is turned into its binary form, so that there is one reader.
#include <protozero/pbf_writer.hpp>

#include "import/tensorflow/wire.h"
#include "import/text_message.h"
#include "support/number.h"

namespace omforge::tensorflow {
namespace {

// The fields that the reader looks at. A kind is a message, or one of those in encode().
struct Row {
  Bytes message, name;
  uint32_t number;
  Bytes kind;
};

// clang-format off
constexpr Row schema[] = {
    {"graph", "node", 1, "node"}, {"graph", "library", 2, "library"}, {"library", "function", 1, "function"},
    {"graph", "versions", 4, "versions"}, {"versions", "producer", 1, "int"},
    {"node", "name", 1, "text"}, {"node", "op", 2, "text"}, {"node", "input", 3, "text"},
    {"node", "attr", 5, "attr"}, {"attr", "key", 1, "text"}, {"attr", "value", 2, "value"},
    {"value", "list", 1, "list"}, {"value", "s", 2, "text"}, {"value", "i", 3, "int"},
    {"value", "f", 4, "float"}, {"value", "b", 5, "bool"}, {"value", "type", 6, "type"},
    {"value", "shape", 7, "shape"}, {"value", "tensor", 8, "tensor"}, {"value", "func", 10, "named"},
    {"list", "s", 2, "text"}, {"list", "i", 3, "int"}, {"list", "f", 4, "float"}, {"list", "b", 5, "bool"},
    {"list", "type", 6, "type"}, {"list", "shape", 7, "shape"}, {"list", "func", 9, "named"},
    {"named", "name", 1, "text"},
    {"shape", "dim", 2, "dim"}, {"shape", "unknown_rank", 3, "bool"}, {"dim", "size", 1, "int"},
    {"tensor", "dtype", 1, "type"}, {"tensor", "tensor_shape", 2, "shape"},
    {"tensor", "tensor_content", 4, "text"}, {"tensor", "float_val", 5, "float"},
    {"tensor", "double_val", 6, "double"}, {"tensor", "int_val", 7, "int"},
    {"tensor", "int64_val", 10, "int"}, {"tensor", "bool_val", 11, "bool"}, {"tensor", "half_val", 13, "int"},
    {"tensor", "uint32_val", 16, "int"}, {"tensor", "uint64_val", 17, "int"},
    {"function", "signature", 1, "signature"}, {"function", "node_def", 3, "node"},
    {"function", "ret", 4, "pair"}, {"pair", "key", 1, "text"}, {"pair", "value", 2, "text"},
    {"signature", "name", 1, "text"}, {"signature", "input_arg", 2, "named"},
    {"signature", "output_arg", 3, "named"},
};
// clang-format on

// Appends a field of a message of this kind.
void encode(const TextField& field, Bytes kind, std::string& bytes) {
  const Row* row = std::ranges::find_if(
      schema, [&](const Row& each) { return each.name == field.name && each.message == kind; });
  if (row == std::end(schema)) return;
  protozero::pbf_writer out(bytes);
  if (row->kind == "text") return out.add_bytes(row->number, field.value);
  if (row->kind == "int") return out.add_int64(row->number, field.as<int64_t>());
  if (row->kind == "bool") return out.add_bool(row->number, field.as<bool>());
  if (row->kind == "float") return out.add_float(row->number, field.as<float>());
  if (row->kind == "double") return out.add_double(row->number, field.as<double>());
  if (row->kind == "type")
    return out.add_int64(row->number, number_in<int64_t>(field.value).value_or(type_number(field.value)));
  std::string message;
  for (const TextField& inner : field.fields) encode(inner, row->kind, message);
  out.add_bytes(row->number, message);
}

}  // namespace

// The binary form has a control code within its first bytes: the tag of the first node's type, if no other.
bool is_text(Bytes bytes) {
  const auto is_control = [](unsigned char c) { return c < ' ' && c != '\n' && c != '\r' && c != '\t'; };
  return std::ranges::none_of(bytes.substr(0, 4096), is_control);
}

std::string encode_text(Bytes text) {
  std::string bytes;
  TextField::parse_each(text, [&](const TextField& field) { encode(field, "graph", bytes); });
  return bytes;
}

}  // namespace omforge::tensorflow
