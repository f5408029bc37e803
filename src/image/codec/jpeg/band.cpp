#include "image/codec/jpeg/band.h"

#include <algorithm>

#include "image/codec/jpeg/idct.h"

namespace stoker::jpeg {

void Band::reshape(const Header& header, Rect mcus) {
  mcus_ = mcus;
  for (int i = 0; i < kMaxComponents; ++i) {
    const auto [across, down] = i < header.component_count ? header.blocks_in_mcu(i) : Size{0, 0};
    blocks_[i] = {mcus.x * across, mcus.y * down, mcus.width * across, mcus.height * down};
    const size_t count = blocks_[i].size().area();
    if (lists_[i].size() < count + kIdctBatch) lists_[i].resize(count + kIdctBatch);
    std::fill_n(&lists_[i][count], kIdctBatch, &zeros_[0]);
  }
}

}  // namespace stoker::jpeg
