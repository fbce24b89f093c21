// The one trip over the weight bytes: read, scale, round, lay out and write, on all cores.
#pragma once

#include "support/output_file.h"
#include "tensor/weight.h"

namespace omforge::om {

struct Piece {
  int64_t offset;  // in the file
  Weight weight;
  float peak = 0;  // the largest magnitude that was rounded, once written

  static Piece of(int64_t offset, std::string_view bytes) {
    return {offset, Weight(nullptr, bytes.data(), DType::u8, {std::ssize(bytes)})};
  }
};

// Fills a file of `size` bytes with the pieces, which are in order and apart, and with zeros between them.
void stream(const OutputFile& file, int64_t size, std::span<Piece> pieces);

}  // namespace omforge::om
