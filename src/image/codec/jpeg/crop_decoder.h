#pragma once

#include <cstdint>
#include <vector>

#include "image/codec/jpeg/block_reader.h"
#include "image/codec/jpeg/crop_plan.h"
#include "image/codec/jpeg/plane.h"
#include "image/codec/row_writer.h"

namespace stoker::jpeg {

// Decodes a crop through a seek index, in bands small enough to stay in cache.
class CropDecoder {
 public:
  // Writes RGB to `writer`, or grey if the file is grey and `channels` is 1. Returns false,
  // possibly after some strips, if the data does not match the index or is out of range.
  bool decode(const SeekableFile& file, const CropPlan& plan, int channels, RowWriter& writer);

 private:
  void deliver(const CropPlan& plan, int components, int channels, int first_row, int end_row,
               RowWriter& writer);
  const uint8_t* chroma_row(const CropPlan& plan, int component, int y);

  BlockReader reader_;
  Plane planes_[kMaxComponents];
  std::vector<int16_t> sums_;
  std::vector<uint8_t> upsampled_[kMaxComponents - 1];
  std::vector<uint8_t> strip_;
};

}  // namespace stoker::jpeg
