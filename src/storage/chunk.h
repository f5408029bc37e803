#pragma once

#include <cstdint>

#include "stoker/tensor.h"

namespace stoker {

// Some of a file's bytes, and where in the file they start.
struct Chunk {
  int64_t offset = 0;
  Tensor bytes = {DType::uint8, {0}};

  int64_t size() const { return bytes.shape[0]; }
  int64_t end() const { return offset + size(); }
  bool holds(int64_t from, int64_t to) const { return from >= offset && to <= end(); }

  // Shares the memory.
  Chunk part(int64_t from, int64_t to) const {
    return {from, {DType::uint8, {to - from}, bytes.data + (from - offset), bytes.owner}};
  }
};

}  // namespace stoker
