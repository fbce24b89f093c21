// Element types, and constants as weights.
#include <utility>

#include "import/tensorflow/wire.h"

namespace omforge::tensorflow {
namespace {

struct TypeRow {
  Bytes name;
  std::optional<DType> dtype;
};

// By number, from 1. A reference to a variable of the type has 100 more.
constexpr TypeRow types[] = {{"DT_FLOAT", DType::f32},
                             {"DT_DOUBLE", DType::f64},
                             {"DT_INT32", DType::i32},
                             {"DT_UINT8", DType::u8},
                             {"DT_INT16", DType::i16},
                             {"DT_INT8", DType::i8},
                             {"DT_STRING"},
                             {"DT_COMPLEX64"},
                             {"DT_INT64", DType::i64},
                             {"DT_BOOL", DType::boolean},
                             {"DT_QINT8", DType::i8},
                             {"DT_QUINT8", DType::u8},
                             {"DT_QINT32", DType::i32},
                             {"DT_BFLOAT16", DType::bf16},
                             {"DT_QINT16", DType::i16},
                             {"DT_QUINT16", DType::u16},
                             {"DT_UINT16", DType::u16},
                             {"DT_COMPLEX128"},
                             {"DT_HALF", DType::f16},
                             {"DT_RESOURCE"},
                             {"DT_VARIANT"},
                             {"DT_UINT32", DType::u32},
                             {"DT_UINT64", DType::u64}};

// The elements that a tensor lists one by one. Floats that lie together are not copied.
Bytes listed_elements(Bytes message, int64_t width, std::string& storage) {
  Bytes run;
  for (Fields in(message); in.next();) {
    const uint32_t number = in.number();
    if (number == 5 || number == 6) {
      storage += std::exchange(run, in.fixed());
    } else if (number == 7 || number == 10 || number == 11 || number == 13 || number == 16 || number == 17) {
      Ints values;
      in.append(values);
      for (const int64_t& value : values) storage.append(reinterpret_cast<const char*>(&value), width);
    }
  }
  return storage.empty() ? run : storage += run;
}

constexpr int64_t most_repeated = 1 << 18;

// The last element that is listed stands for the rest. With none, they are zeros.
std::string with_last_repeated(Bytes listed, int64_t width, int64_t count) {
  const std::string last =
      std::ssize(listed) < width ? std::string(width, 0) : std::string(listed.end() - width, width);
  std::string all(listed);
  while (count-- > 0) all += last;
  return all;
}

}  // namespace

int64_t type_number(Bytes name) {
  if (name.ends_with("_REF")) name.remove_suffix(4);
  const auto* row = std::ranges::find(types, name, &TypeRow::name);
  return row == std::end(types) ? 0 : row - types + 1;
}

DType dtype_from(int64_t number) {
  number %= 100;
  support(number >= 1 && number <= std::ssize(types), "the element type {} is not supported", number);
  if (const std::optional<DType> dtype = types[number - 1].dtype) return *dtype;
  throw Error(Code::unsupported_operator,
              fmt::format("tensors of {} are not supported", types[number - 1].name),
              "do this step in the application: name a later node in --input_shape, or an earlier one in "
              "--out_nodes");
}

Constant parse_tensor(Bytes message, std::shared_ptr<const void> owner) {
  int64_t type = 0;
  Ints dims;
  Bytes bytes;
  for (Fields in(message); in.next();) {
    if (in.number() == 1) type = in.integer();
    if (in.number() == 2) dims = parse_shape(in.bytes()).value_or(Ints{});
    if (in.number() == 4) bytes = in.bytes();
  }
  const DType dtype = dtype_from(type);
  const int64_t width = size_of(dtype);
  Ints stored = dims;
  if (bytes.empty()) {
    const auto storage = std::make_shared<std::string>();
    bytes = listed_elements(message, width, *storage);
    if (std::ssize(bytes) <= width && element_count(dims) > most_repeated) stored.clear();
    if (const int64_t missing = element_count(stored) - std::ssize(bytes) / width; missing > 0) {
      support(missing <= most_repeated, "a constant of {} is too large to be spelt out", to_string(dims));
      bytes = *storage = with_last_repeated(bytes, width, missing);
    }
    if (bytes.data() == storage->data()) owner = storage;
    bytes = bytes.substr(0, element_count(stored) * width);  // TensorFlow ignores any more
  }
  const int64_t size = element_count(stored) * width;
  if (std::ssize(bytes) != size) {
    fail(Code::unloadable_model, "it has {} bytes, but {}{} needs {}", bytes.size(), name_of(dtype),
         to_string(dims), size);
  }
  return {{std::move(owner), size == 0 ? "" : bytes.data(), dtype, std::move(stored)}, std::move(dims)};
}

}  // namespace omforge::tensorflow
