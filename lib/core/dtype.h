// Element types.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace omforge {

enum class DType : uint8_t { f32, f16, bf16, f64, i8, u8, i16, u16, i32, u32, i64, u64, boolean };

struct DTypeInfo {
  DType dtype;
  int size;
  char kind;             // as NumPy: f, i, u or b
  char name[9];          // ours, which is also NumPy's
  char vendor_name[11];  // in origin_data_type
  int api;               // the vendor's number in attributes and records
  int wire;              // the vendor's number in a tensor descriptor
  int onnx;
};

// clang-format off
inline constexpr DTypeInfo dtypes[] = {
    {DType::f32,     4, 'f', "float32",  "DT_FLOAT",    0,  1,  1},
    {DType::f16,     2, 'f', "float16",  "DT_FLOAT16",  1,  2, 10},
    {DType::bf16,    2, 'f', "bfloat16", "DT_BF16",    27, 27, 16},
    {DType::f64,     8, 'f', "float64",  "DT_DOUBLE",  11, 12, 11},
    {DType::i8,      1, 'i', "int8",     "DT_INT8",     2,  3,  3},
    {DType::u8,      1, 'u', "uint8",    "DT_UINT8",    4,  4,  2},
    {DType::i16,     2, 'i', "int16",    "DT_INT16",    6,  5,  5},
    {DType::u16,     2, 'u', "uint16",   "DT_UINT16",   7,  6,  4},
    {DType::i32,     4, 'i', "int32",    "DT_INT32",    3,  7,  6},
    {DType::u32,     4, 'u', "uint32",   "DT_UINT32",   8,  9, 12},
    {DType::i64,     8, 'i', "int64",    "DT_INT64",    9,  8,  7},
    {DType::u64,     8, 'u', "uint64",   "DT_UINT64",  10, 10, 13},
    {DType::boolean, 1, 'b', "bool",     "DT_BOOL",    12, 11,  9},
};
// clang-format on

constexpr const DTypeInfo& info(DType dtype) { return dtypes[static_cast<int>(dtype)]; }
constexpr int64_t size_of(DType dtype) { return info(dtype).size; }
constexpr bool is_float(DType dtype) { return info(dtype).kind == 'f'; }
constexpr bool is_integer(DType dtype) { return info(dtype).kind == 'i' || info(dtype).kind == 'u'; }
constexpr std::string_view name_of(DType dtype) { return info(dtype).name; }

// Finds a type by one of its names or numbers: find_dtype(&DTypeInfo::wire, 2).
template <class Field, class Key>
constexpr std::optional<DType> find_dtype(Field DTypeInfo::* field, const Key& key) {
  for (const DTypeInfo& row : dtypes) {
    if (key == row.*field) return row.dtype;
  }
  return std::nullopt;
}

// The two 16-bit floats, as their bits.
enum class Half : uint16_t {};
enum class BFloat : uint16_t {};

// A bool in a tensor. Any byte but zero is true.
enum class Bool : uint8_t {};

// Calls visit(T{}) with the C++ type that stores `dtype`.
template <class Visit>
constexpr decltype(auto) with_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::f32: return visit(float{});
    case DType::f16: return visit(Half{});
    case DType::bf16: return visit(BFloat{});
    case DType::f64: return visit(double{});
    case DType::i8: return visit(int8_t{});
    case DType::u8: return visit(uint8_t{});
    case DType::i16: return visit(int16_t{});
    case DType::u16: return visit(uint16_t{});
    case DType::i32: return visit(int32_t{});
    case DType::u32: return visit(uint32_t{});
    case DType::i64: return visit(int64_t{});
    case DType::u64: return visit(uint64_t{});
    case DType::boolean: break;
  }
  return visit(Bool{});
}

template <class T>
constexpr DType dtype_of = [] {
  for (const DTypeInfo& row : dtypes) {
    if (with_type(row.dtype, []<class U>(U) { return std::is_same_v<T, U>; })) return row.dtype;
  }
  __builtin_unreachable();
}();

}  // namespace omforge
