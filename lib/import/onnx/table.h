// The table of importers.
#pragma once

#include "import/onnx/node.h"

namespace omforge::onnx {

const Importer* find_importer(Bytes domain, Bytes op_type);  // null if there is none

// Each family's rows, in the file of that name.
std::span<const Importer> ascend_importers(), attention_importers(), einsum_importers(), flow_importers(),
    index_importers(), integer_importers(), loss_importers(), math_importers(), microsoft_importers(),
    microsoft_attention_importers(), norm_importers(), packing_importers(), patches_importers(),
    product_importers(), quantized_importers(), recurrent_importers(), resize_importers(), sample_importers(),
    search_importers(), sequence_importers(), shape_importers(), signal_importers(), window_importers();

}  // namespace omforge::onnx
