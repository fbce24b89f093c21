#include "import/tensorflow/output_types.h"

#include <algorithm>

namespace omforge::tensorflow {
namespace {

// Outputs whose type is not the one that their node's usual attribute gives.
struct Exception {
  Bytes ops;      // a * ends the start of several names
  Bytes outputs;  // a digit each
  DType dtype;
  Bytes attribute;  // which overrules that, if the node has it
};

constexpr Bytes comparisons = "Equal NotEqual Less* Greater* Logical*";

constexpr Exception exceptions[] = {
    {comparisons, "0", DType::boolean},
    {"All Any ApproximateEqual InTopK* IsFinite IsInf IsNan LoopCond RegexFullMatch", "0", DType::boolean},
    {"SparseFillEmptyRows", "2", DType::boolean},

    {"DecodeAndCropJpeg DecodeBmp DecodeGif DecodeImage DecodeJpeg DecodePng", "0", DType::u8, "dtype"},

    {"Bucketize Rank StringLength TensorArraySizeV3 TensorListLength", "0", DType::i32},
    {"ApproxTopK DecodeWav Merge NonMaxSuppressionV4", "1", DType::i32},
    {"NonMaxSuppression*", "02", DType::i32},
    {"CombinedNonMaxSuppression", "3", DType::i32},
    {"LowerBound Shape Size UpperBound", "0", DType::i32, "out_type"},
    {"ShapeN", "0123456789", DType::i32, "out_type"},
    {"ListDiff Unique UniqueV2 UniqueWithCounts*", "12", DType::i32, "out_idx"},
    {"Range", "0", DType::i32, "Tidx"},
    {"TopK TopKV2", "1", DType::i32, "index_type"},

    {"LookupTableSize* SparseReorder StringToHashBucket* Where", "0", DType::i64},
    {"SparseCross* SparseSlice StringSplit*", "02", DType::i64},
    {"SparseCrossHashed TensorArrayConcatV3 TensorListConcatV2", "1", DType::i64},
    {"SparseFillEmptyRows", "03", DType::i64},
    {"CTCGreedyDecoder SparseReshape", "012", DType::i64},
    {"ArgMax ArgMin", "0", DType::i64, "output_type"},
    {"MaxPoolWithArgmax", "1", DType::i64, "Targmax"},
    {"Multinomial StatelessMultinomial", "0", DType::i64, "output_dtype"},

    {"CropAndResize ResizeArea ResizeBicubic ResizeBilinear ScaleAndTranslate", "0", DType::f32},
    {"TensorArrayScatterV3 TensorArrayV3 TensorArrayWriteV3", "01", DType::f32},
    {"Dequantize", "0", DType::f32, "dtype"},
    {"FusedBatchNormV2 FusedBatchNormV3", "12345", DType::f32, "U"},
};

bool is_listed(Bytes op, Bytes list) {
  while (!list.empty()) {
    const Bytes name = list.substr(0, list.find(' '));
    if (name.ends_with('*') ? op.starts_with(name.substr(0, name.size() - 1)) : op == name) return true;
    list.remove_prefix(std::min(name.size() + 1, list.size()));
  }
  return false;
}

// The places of the sparse features, their values and their shapes, and then the dense features.
DType dtype_of_feature(const NodeDef& node, size_t index) {
  const Ints sparse = node.attribute("sparse_types").ints;
  Ints types(3 * sparse.size(), type_number("DT_INT64"));
  std::ranges::copy(sparse, types.begin() + std::ssize(sparse));
  for (const Bytes key : {"Tdense", "ragged_value_types", "ragged_split_types"})
    std::ranges::copy(node.attribute(key).ints, std::back_inserter(types));
  require(index < types.size(), "it has only {} outputs", types.size());
  return dtype_from(types[index]);
}

}  // namespace

bool is_comparison(Bytes op) { return is_listed(op, comparisons); }

DType dtype_of_output(const NodeDef& node, int32_t index) {
  if (is_listed(node.op, "ParseExample ParseExampleV2 ParseSingleExample"))
    return dtype_of_feature(node, index);
  if (node.op == "CTCBeamSearchDecoder") {
    const Ints paths = node.attribute("top_paths").ints;
    if (!paths.empty() && index / 3 < paths[0]) return DType::i64;
  }
  for (const Exception& row : exceptions) {
    if (!is_listed(node.op, row.ops) || row.outputs.find(char('0' + std::min(index, 9))) == Bytes::npos)
      continue;
    const Ints types = node.attribute(row.attribute).ints;
    return types.empty() ? row.dtype : dtype_from(types[0]);
  }
  for (const Bytes key : {"output_types", "component_types", "dtypes", "Tout", "OUT_TYPE", "Treal", "dtype",
                          "element_dtype", "DstT", "out_type", "output_type", "Tparams", "T"}) {
    const Ints types = node.attribute(key).ints;
    if (!types.empty()) return dtype_from(types[std::min<size_t>(index, types.size() - 1)]);
  }
  return DType::f32;
}

}  // namespace omforge::tensorflow
