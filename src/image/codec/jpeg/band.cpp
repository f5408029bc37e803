#include "image/codec/jpeg/band.h"

#include <cstring>

#include "image/codec/jpeg/aligned_scratch.h"
#include "image/codec/jpeg/idct.h"

namespace stoker::jpeg {

void Band::reshape(const Header& header, Rect mcus) {
  mcus_ = mcus;
  const size_t count =
      mcus.size().area() * header.mcu_blocks() + kIdctBatch * header.component_count;
  int16_t* next = aligned_scratch(storage_, count * kBlockSize);
  for (int i = 0; i < kMaxComponents; ++i) {
    const auto [across, down] = header.blocks_in_mcu(i);
    blocks_[i] = {mcus.x * across, mcus.y * down, mcus.width * across, mcus.height * down};
    first_[i] = i < header.component_count ? next : nullptr;
    if (first_[i] != nullptr) next += (blocks_[i].size().area() + kIdctBatch) * kBlockSize;
  }
}

void Band::clear() {
  for (int i = 0; i < kMaxComponents && first_[i] != nullptr; ++i) {
    std::memset(first_[i], 0, blocks_[i].size().area() * kBlockSize * sizeof(int16_t));
  }
}

}  // namespace stoker::jpeg
