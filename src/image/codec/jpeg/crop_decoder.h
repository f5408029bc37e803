#pragma once

#include <cstdint>
#include <vector>

#include "image/codec/jpeg/band.h"
#include "image/codec/jpeg/crop_plan.h"
#include "image/codec/jpeg/plane.h"
#include "image/codec/row_writer.h"

namespace stoker::jpeg {

// Turns a crop's coefficients into pixels, in bands small enough to stay in cache.
class CropDecoder {
 public:
  // Writes the crop to the job's sink. Returns false, possibly after some strips, if `reader` fails
  // or a block is out of range.
  bool decode(const Header& header, const CropPlan& plan, BandReader& reader, const DecodeJob& job,
              CodecScratch& scratch);

 private:
  void deliver(const CropPlan& plan, int components, int channels, int first_row, int end_row,
               RowWriter& writer);
  const uint8_t* upsampled_row(const CropPlan& plan, int component, int y);

  Band band_;
  Plane planes_[kMaxComponents];
  std::vector<int16_t> sums_;
  std::vector<uint8_t> upsampled_[kMaxComponents - 1];
  std::vector<uint8_t> strip_;
};

}  // namespace stoker::jpeg
