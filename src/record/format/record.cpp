#include "record/format/record.h"

#include <functional>

namespace stoker {

const Feature* Record::find(std::string_view key) const {
  for (auto feature = features.rbegin(); feature != features.rend(); ++feature) {
    if (feature->key == key) return &*feature;
  }
  return nullptr;
}

Tensor Record::tensor_of(FileBytes bytes) const {
  if (bytes.empty()) return Tensor::allocate(DType::uint8, {0});
  for (const Chunk& chunk : chunks) {
    const FileBytes all = chunk.bytes.bytes();
    const std::less<const uint8_t*> is_before;
    if (is_before(bytes.data(), all.data()) || !is_before(bytes.data(), all.data() + all.size())) {
      continue;
    }
    const int64_t offset = chunk.offset + (bytes.data() - all.data());
    return chunk.part(offset, offset + std::ssize(bytes)).bytes;
  }
  return Tensor::copy_of(DType::uint8, {std::ssize(bytes)}, bytes.data());
}

}  // namespace stoker
