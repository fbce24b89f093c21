// What the vendor's file tells of its ops: the source nodes that each stands for, and the constants it reads.
#pragma once

#include "om/model_file.h"
#include "om/queries.h"
#include "tensor/weight.h"

namespace omforge::refitting {

using om::origin_dims;

// A constant as one op reads it. Equal constants may share their bytes.
struct Place {
  int slot;
  std::string_view bytes;  // in the mapped file
  const pb::TensorDescriptor* tensor;
  std::optional<DType> dtype;
  Ints dims;  // see origin_dims()
  Format origin;

  int64_t size() const { return element_count(dims); }
  bool holds_floats() const { return dtype && is_float(*dtype); }

  // Values in the order of `dims`, as they would be stored here. Old files do not state a filter's `groups`.
  std::optional<Weight> store(const Weight& values, int64_t groups) const;
};

struct CompiledOp {
  const pb::OpDef* def;
  std::vector<Place> places;  // by slot

  // Its own name and those that it records. Some are of source nodes, others of the compiler's making.
  std::vector<std::string_view> names() const;
  // Of some of those nodes, in no fixed order.
  const google::protobuf::RepeatedPtrField<std::string>& recorded_types() const;
  std::string_view kernel() const;
  std::string describe() const;

  bool is_fused() const;
  // The compiler can move a stride to an earlier convolution, which changes the shapes between the two.
  bool shows_moved_strides() const;
  bool is_cube() const;  // starts with a convolution or a matrix product
  bool is_transposed_convolution() const;
  bool has_precomputed_batch_norm() const;
  bool has_output_stage() const;  // what the vendor calls a FixPipe
  bool uses_half() const;
};

// Refuses the kinds of file whose weights cannot be replaced.
std::vector<CompiledOp> compiled_ops(const om::ModelFile& file);

}  // namespace omforge::refitting
