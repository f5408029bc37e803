// Staging writes one image's work into pinned memory, in the layout that frame.h describes.
//
// The CPU does no pixel work for an indexed JPEG. It copies the program, the crop's seek points and
// their compressed bytes, and the GPU decodes each segment on its own thread. Other images are
// decoded on the CPU, straight into the staged memory. DeviceBatch then uploads it all.
#pragma once

#include <span>

#include "image/codec/jpeg/baseline_decoder.h"
#include "image/gpu/device_batch.h"
#include "image/gpu/frame.h"

namespace stoker::device {

// Where one frame goes.
struct Destination {
  DeviceBatch& batch;
  int row;
  std::byte* output;
};

// Whether the device can run the program, within kMostFrameBytes and with no loss of precision,
// on pixels or on a JPEG of `file_bytes`.
bool suits_device(const Program& program, size_t file_bytes);

// Returns the memory for the program's input, which the caller fills.
ImageView stage_pixels(const Program& program, const Destination& destination);

// Uploads only the segments that hold the crop. The request is for 8-bit RGB, or for the grey of a
// grey file.
void stage_jpeg(const Program& program, std::span<const uint8_t> file,
                const jpeg::IndexedFile& indexed, const DecodeRequest& request,
                const Destination& destination);

}  // namespace stoker::device
