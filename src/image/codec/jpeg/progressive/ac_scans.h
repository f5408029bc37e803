// The inner loops of progressive decoding.
//
// To be read, a refining scan needs to know only which of a block's coefficients are not zero. So
// every block has a mask of those, and only the blocks under the crop have coefficients.
#pragma once

#include <cstdint>

#include "image/codec/jpeg/progressive/scan_table.h"

namespace stoker::jpeg {

// Where a scan has got to, between two blocks.
struct ScanPoint {
  uint32_t position = 0;  // in bits, in the file's entropy data without stuffing or markers

  // The predictors in a DC scan. In an AC scan, the first is the number of blocks that are still
  // to be skipped after an end-of-band symbol.
  int16_t state[kMaxComponents] = {};
};

// Blocks that follow one another in a row, with no restart marker between them.
struct BlockRun {
  size_t count = 0;
  uint64_t* masks = nullptr;  // bit k is set if coefficient k is not zero
  int16_t* blocks = nullptr;  // null if the coefficients are not wanted
};

// Decodes the run's share of an AC scan, and moves `point` past it. Returns false if the data is
// invalid or goes beyond bit `end`. It may read kMaxBlockBytes + 16 bytes past that.
bool decode_ac_run(const Scan& scan, const ScanTable& table, const uint8_t* data, uint32_t end,
                   ScanPoint& point, const BlockRun& run);

}  // namespace stoker::jpeg
