// A Frame is one image's work on the GPU: its uploaded bytes, its scratch memory and its output.
// One launch runs a kernel over many frames. A kernel is a struct that cuts each frame into tiles,
// with one thread block for each tile. It has:
//
// - kThreads, kPhases and `struct Shared`, the block's shared memory;
// - `tiles(frame, instruction)`, which returns 0 for a frame that this kernel does not handle;
// - `run(phase, place, shared)`, which does one thread's work.
//
// All threads of a block finish a phase before any starts the next, and only Shared carries over.
// So the same code runs on the host as plain loops, which is how it is tested without a GPU.
#pragma once

#include "image/codec/jpeg/crop_plan.h"
#include "image/codec/jpeg/seek_index.h"
#include "image/program/program.h"

namespace stoker::device {

// The part of a JPEG that a crop needs. It is followed by a seek point for each segment, and then
// by their entropy data, from whose start the points count.
struct JpegCrop {
  jpeg::Header header;
  jpeg::CropPlan plan;
  int segment_mcus = 0;
  int first_segment = 0;  // of each row of MCUs
  int segments_across = 0;
  uint32_t entropy_bytes = 0;

  STOKER_PORTABLE int segments() const { return segments_across * plan.mcus.height; }
  STOKER_PORTABLE const jpeg::SeekPoint* points() const {
    return reinterpret_cast<const jpeg::SeekPoint*>(this + 1);
  }
  STOKER_PORTABLE const uint8_t* entropy() const {
    return reinterpret_cast<const uint8_t*>(points() + segments());
  }

  STOKER_PORTABLE Size plane_size(int component) const {
    const Size mcu = component == 0 ? plan.mcu_pixels : Size{plan.chroma_side, plan.chroma_side};
    return {plan.mcus.width * mcu.width, plan.mcus.height * mcu.height};
  }

  // Where a component's plane starts among the planes; past the last, their size.
  STOKER_PORTABLE size_t plane_offset(int component) const {
    const auto aligned = [](Size size) {
      return (static_cast<size_t>(size.area()) + 15) / 16 * 16;
    };
    return component == 0 ? 0 : aligned(plane_size(0)) + (component - 1) * aligned(plane_size(1));
  }
};

// The start of a frame's uploaded bytes. The instructions follow it, and then their attachments.
struct alignas(16) FrameHeader {
  int instruction_count = 0;  // at least 1: the last instruction writes the frame into the batch
  bool is_jpeg = false;
  bool is_planar = false;  // the output is NCHW
  uint32_t input_at = 0;   // among the uploaded bytes: a JpegCrop, or dense pixels
  uint32_t second_at = 0;  // the offset of the second scratch buffer; the first is at 0
  uint32_t planes_at = 0;  // also in the scratch memory, as are the statistics
  uint32_t statistics_at = 0;
};

// Where an instruction writes its result. The strides are in elements.
struct Target {
  std::byte* data;
  DType dtype;
  int pixel_stride;
  int channel_stride;

  STOKER_PORTABLE void store(int pixel, int channel, float value) const {
    store_element(data, dtype, pixel * pixel_stride + channel * channel_stride, value);
  }
};

struct Frame {
  const std::byte* uploaded = nullptr;
  std::byte* scratch = nullptr;
  std::byte* output = nullptr;

  STOKER_PORTABLE const FrameHeader& header() const {
    return *reinterpret_cast<const FrameHeader*>(uploaded);
  }
  STOKER_PORTABLE const JpegCrop& jpeg() const {
    return *reinterpret_cast<const JpegCrop*>(uploaded + header().input_at);
  }
  STOKER_PORTABLE uint8_t* plane(int component) const {
    return reinterpret_cast<uint8_t*>(scratch + header().planes_at) +
           jpeg().plane_offset(component);
  }
  STOKER_PORTABLE Statistics* statistics() const {
    return reinterpret_cast<Statistics*>(scratch + header().statistics_at);
  }

  // Null past the last.
  STOKER_PORTABLE const Instruction* instruction(int number) const {
    if (number >= header().instruction_count) return nullptr;
    return reinterpret_cast<const Instruction*>(&header() + 1) + number;
  }

  // Instructions read from one scratch buffer and write to the other, in turns.
  STOKER_PORTABLE std::byte* buffer_before(int number) const {
    return number % 2 == 0 ? scratch : scratch + header().second_at;
  }

  STOKER_PORTABLE Pixels input_of(int number) const {
    const ImageType& type = instruction(number)->input;
    const bool is_uploaded = number == 0 && !header().is_jpeg;
    return {type, is_uploaded ? uploaded + header().input_at : buffer_before(number),
            static_cast<ptrdiff_t>(size_of(type.dtype)) * type.channels * type.size.width,
            statistics(), uploaded};
  }

  STOKER_PORTABLE Target target_of(int number) const {
    const ImageType& type = instruction(number)->output;
    const bool is_last = number + 1 == header().instruction_count;
    if (is_last && header().is_planar) {
      return {output, type.dtype, 1, static_cast<int>(type.size.area())};
    }
    return {is_last ? output : buffer_before(number + 1), type.dtype, type.channels, 1};
  }
};

// Identifies one thread's work.
struct Place {
  Frame frame;
  int instruction;
  int tile;
  int thread;
};

STOKER_PORTABLE constexpr int divided_up(int64_t count, int size) {
  return static_cast<int>((count + size - 1) / size);
}

STOKER_PORTABLE constexpr int tile_count(Size image, Size tile) {
  return divided_up(image.width, tile.width) * divided_up(image.height, tile.height);
}

STOKER_PORTABLE constexpr Rect tile_area(int number, Size image, Size tile) {
  const int across = divided_up(image.width, tile.width);
  const int x = number % across * tile.width;
  const int y = number / across * tile.height;
  return {x, y, clamped(image.width - x, 0, tile.width), clamped(image.height - y, 0, tile.height)};
}

// Calls work(x, y) for this thread's pixels of its tile. Adjacent threads get adjacent pixels.
template <int kThreads, class Work>
STOKER_PORTABLE void for_own_pixels(const Place& place, Size image, Size tile, const Work& work) {
  const Rect area = tile_area(place.tile, image, tile);
  const int x = area.x + place.thread % tile.width;
  if (x >= area.right()) return;
  for (int y = area.y + place.thread / tile.width; y < area.bottom(); y += kThreads / tile.width) {
    work(x, y);
  }
}

STOKER_PORTABLE constexpr bool is_rgb8(const ImageType& type) {
  return type.channels == 3 && type.dtype == DType::uint8;
}

}  // namespace stoker::device
