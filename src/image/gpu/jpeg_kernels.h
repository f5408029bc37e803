#pragma once

#include "image/codec/jpeg/color_math.h"
#include "image/gpu/entropy.h"
#include "image/gpu/frame.h"

namespace stoker::device {

// Entropy data to planes of samples, one thread to a segment of the seek index. Each thread also
// does its blocks' inverse DCT, so coefficients never leave shared memory.
struct SegmentKernel {
  static constexpr int kThreads = 128;
  static constexpr int kPhases = ScanTables::kPhases + 1;

  struct Shared {
    ScanTables tables;
    int16_t quantizers[jpeg::kMaxComponents][jpeg::kBlockSize];
    uint8_t natural[jpeg::kBlockSize];
    // An odd number of words apart, which puts the threads' blocks in different memory banks.
    alignas(4) int16_t blocks[kThreads][jpeg::kBlockSize + 2];
  };

  STOKER_PORTABLE static int tiles(const Frame& frame, int /*instruction*/) {
    return frame.header().is_jpeg ? divided_up(frame.jpeg().segments(), kThreads) : 0;
  }

  STOKER_PORTABLE static void run(int phase, const Place& place, Shared& shared) {
    if (phase == ScanTables::kPhases) return decode_segment(place, shared);
    const jpeg::Header& header = place.frame.jpeg().header;
    shared.tables.prepare<kThreads>(phase, place.thread, header);
    if (phase > 0 || place.thread >= jpeg::kBlockSize) return;
    shared.natural[place.thread] = static_cast<uint8_t>(jpeg::natural_position(place.thread));
    for (int c = 0; c < header.component_count; ++c) {
      shared.quantizers[c][place.thread] = header.components[c].quantizer[place.thread];
    }
  }

 private:
  STOKER_PORTABLE static void decode_segment(const Place& place, Shared& shared) {
    const JpegCrop& crop = place.frame.jpeg();
    const int segment = place.tile * kThreads + place.thread;
    if (segment >= crop.segments()) return;
    const jpeg::Header& header = crop.header;
    const Rect mcus = crop.plan.mcus;
    const int row = segment / crop.segments_across;
    const int first = (crop.first_segment + segment % crop.segments_across) * crop.segment_mcus;
    const int end = clamped(first + crop.segment_mcus, 0, mcus.right());
    const jpeg::SeekPoint point = crop.points()[segment];
    EntropyReader reader(crop.entropy(), crop.entropy_bytes, point.bit_offset());
    int16_t predictors[jpeg::kMaxComponents] = {point.dc[0], point.dc[1], point.dc[2]};
    int16_t* block = shared.blocks[place.thread];

    for (int column = first; column < end; ++column) {
      const int mcu = (mcus.y + row) * header.mcu_columns + column;
      if (column > first && header.restart_interval > 0 && mcu % header.restart_interval == 0) {
        reader.pass_marker();
        predictors[0] = predictors[1] = predictors[2] = 0;
      }
      for (int number = 0; number < header.mcu_blocks(); ++number) {
        const int c = header.component_of(number);
        for (int i = 0; i < jpeg::kBlockSize; ++i) block[i] = 0;
        predictors[c] = read_block(reader, shared.tables.codes[c], shared.quantizers[c],
                                   shared.natural, predictors[c], block);
        if (column >= mcus.x) write_block(place.frame, number, column - mcus.x, row, block);
      }
    }
  }

  STOKER_PORTABLE static void write_block(const Frame& frame, int number, int column, int row,
                                          const int16_t* block) {
    const JpegCrop& crop = frame.jpeg();
    const int component = crop.header.component_of(number);
    if (component == 0) {
      column = column * crop.header.luma_columns + number % crop.header.luma_columns;
      row = row * crop.header.luma_rows + number / crop.header.luma_columns;
    }
    const int side = component == 0 ? crop.plan.luma_side : crop.plan.chroma_side;
    const ptrdiff_t stride = crop.plane_size(component).width;
    uint8_t* corner = frame.plane(component) + (row * stride + column) * side;
    if (side == 8) write_samples<uint64_t>(block, corner, stride);
    if (side == 4) write_samples<uint32_t>(block, corner, stride);
    if (side == 2) write_samples<uint16_t>(block, corner, stride);
    if (side == 1) jpeg::block_mean(block[0], 1, corner);
  }

  // A row of the block is one Word, and so one store.
  template <class Word>
  STOKER_PORTABLE static void write_samples(const int16_t* block, uint8_t* corner,
                                            ptrdiff_t stride) {
    constexpr int kSide = sizeof(Word);
    uint8_t samples[kSide * kSide];
    jpeg::inverse_dct<kSide, false>(block, samples, kSide);
    STOKER_UNROLL
    for (int y = 0; y < kSide; ++y) {
      Word word = 0;
      STOKER_UNROLL
      for (int x = 0; x < kSide; ++x) word |= Word{samples[y * kSide + x]} << (8 * x);
      *reinterpret_cast<Word*>(corner + y * stride) = word;
    }
  }
};

// Planes to the crop's pixels, which are instruction 0's input.
struct ColorKernel {
  static constexpr int kThreads = 256;
  static constexpr int kPhases = 1;
  static constexpr Size kTile = {32, 64};

  struct Shared {};

  STOKER_PORTABLE static int tiles(const Frame& frame, int /*instruction*/) {
    return frame.header().is_jpeg ? tile_count(frame.jpeg().plan.crop.size(), kTile) : 0;
  }

  STOKER_PORTABLE static void run(int /*phase*/, const Place& place, Shared& /*shared*/) {
    const Frame& frame = place.frame;
    const JpegCrop& crop = frame.jpeg();
    const jpeg::CropPlan plan = crop.plan;
    const bool has_color = crop.header.component_count == 3;
    const int channels = frame.instruction(0)->input.channels;
    const Plane luma = plane_of(frame, 0, plan.mcu_pixels);
    const Plane blue = plane_of(frame, has_color ? 1 : 0, {plan.chroma_side, plan.chroma_side});
    const Plane red = plane_of(frame, has_color ? 2 : 0, {plan.chroma_side, plan.chroma_side});
    const auto chroma = [&](const Plane& plane, int x, int y) {
      const jpeg::Upsampling& up = plan.upsampling;
      return up.smooth ? jpeg::upsampled_chroma(up, x, y, plane)
                       : plane(x >> up.shift_x, y >> up.shift_y);
    };
    auto* pixels = reinterpret_cast<uint8_t*>(frame.buffer_before(0));
    for_own_pixels<kThreads>(place, plan.crop.size(), kTile, [&](int column, int row) {
      const int x = plan.crop.x + column;
      const int y = plan.crop.y + row;
      const uint8_t gray = luma(x, y);
      uint8_t rgb[3] = {gray, gray, gray};
      if (has_color) jpeg::ycbcr_to_rgb(gray, chroma(blue, x, y), chroma(red, x, y), rgb);
      const int at = (row * plan.crop.width + column) * channels;
      pixels[at] = rgb[0];
      if (channels == 1) return;
      pixels[at + 1] = rgb[1];
      pixels[at + 2] = rgb[2];
    });
  }

 private:
  // The decoded part of a component, addressed as the whole.
  struct Plane {
    const uint8_t* samples;
    int stride;
    int origin;

    STOKER_PORTABLE uint8_t operator()(int x, int y) const {
      return samples[y * stride + x - origin];
    }
  };

  STOKER_PORTABLE static Plane plane_of(const Frame& frame, int component, Size mcu) {
    const Rect mcus = frame.jpeg().plan.mcus;
    const int stride = mcus.width * mcu.width;
    return {frame.plane(component), stride, mcus.y * mcu.height * stride + mcus.x * mcu.width};
  }
};

}  // namespace stoker::device
