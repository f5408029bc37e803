#include "image/codec/jpeg/progressive/dense_band.h"

#include <cstring>
#include <utility>

#include "image/codec/jpeg/aligned_scratch.h"

namespace stoker::jpeg {

void DenseBand::hold(Band& band) {
  band_ = &band;
  size_t count = 0;
  for (int i = 0; i < kMaxComponents; ++i) count += kBlockSize * blocks(i).size().area();
  int16_t* next = aligned_scratch(storage_, count);
  if (!std::exchange(is_clear_, true)) std::memset(next, 0, count * sizeof *next);
  for (int i = 0; i < kMaxComponents; ++i) {
    first_[i] = next;
    int16_t** listed = band.row(i, blocks(i).y);
    for (int64_t left = blocks(i).size().area(); left > 0; --left, next += kBlockSize)
      *listed++ = next;
  }
}

}  // namespace stoker::jpeg
