// What the importers of the vendor's operators add to those of TensorFlow.
#pragma once

#include <functional>

#include "import/air/wire.h"
#include "import/tensorflow/node.h"

namespace omforge::air {

using tensorflow::as_other;
using tensorflow::as_tensorflow;
using tensorflow::first_input;
using tensorflow::Importer;
using tensorflow::joined;
using tensorflow::part;
using tensorflow::SourceNode;

const Importer* find_importer(Bytes op);  // null if there is none

// Each family's rows, in the file of that name.
std::span<const Importer> detect_importers(), graph_importers(), math_importers(), norm_importers(),
    product_importers(), recurrent_importers(), shape_importers(), window_importers();

bool has_input(const SourceNode& n, size_t slot);
inline Value* optional_input(const SourceNode& n, size_t slot) {
  return has_input(n, slot) ? n.input(slot) : nullptr;
}

// How an input's axes are labelled, such as NCHW. ND says nothing.
Bytes layout_of(const SourceNode& n, size_t slot = 0);

// Of the first input: by its data_format, else by its label, else as the operator has it by default.
bool channels_are_last(const SourceNode& n, bool by_default);

// Calls work(x) with the channels of the first input first, and gives the result in the input's own order.
Values with_channels_first(SourceNode& n, bool are_last, const std::function<Value*(Term)>& work);

// An attribute that holds a type, as such or as its number.
DType type_attribute(const SourceNode& n, Bytes name, DType otherwise);

// An attribute of integers as a constant: one, a list, or a list of lists.
Value* attribute_as_input(SourceNode& n, Bytes name);

// One of omforge's own operators, with those of the node's attributes that it has, unless `others` replace
// them.
Values as_own(SourceNode& n, Bytes op, const Values& inputs, const Attrs& others = {});

}  // namespace omforge::air
