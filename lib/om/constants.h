// The constants of a stored model of any maker, and how two models' differ.
#pragma once

#include "om/model_file.h"

namespace omforge::om {

struct Constant {
  const pb::OpDef* op;
  const pb::OpDef* reader;  // null if there is none
  int slot;                 // among the reader's inputs
  const pb::TensorDescriptor* value;
  std::string_view bytes;  // empty if they lie outside the file
};

// Once for each place where one is read, in the readers' order; then those that nothing reads.
std::vector<Constant> constants_of(const ModelFile& file);

struct ChangedConstant {
  std::string name;
  std::string reader;
  int slot = 0;
  int64_t elements = 0;
  int64_t changed = 0;
  double largest_change = 0;

  // "3 of the 864 elements of "w" differ, by up to 0.5"
  std::string str() const;
};

// Of those that the same input of the same op reads in both files, with one type and shape, external ones
// too. Bytes that are read in several places count once for each.
std::vector<ChangedConstant> changed_constants(const ModelFile& a, const ModelFile& b);

}  // namespace omforge::om
