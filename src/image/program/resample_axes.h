// What a resize is made of. resample.h defines its pixels.
#pragma once

#include "image/program/pixel.h"

namespace stoker {

enum class Filter : uint8_t { nearest, bilinear, bicubic, lanczos, area, hamming };

// Whose integer arithmetic an 8-bit resize copies bit for bit. The engine's own is the quickest.
enum class Arithmetic : uint8_t { own, pillow, torch, opencv };

inline constexpr int kPillowWeightBits = 22;

// Maps a count to an index, starting at `first`. `direction` is 1 or -1.
struct Numbering {
  int first = 0;
  int direction = 1;

  STOKER_PORTABLE constexpr int at(int count) const { return first + direction * count; }
};

// One axis of a resize. Crops and flips before and after it only change the two numberings, so
// fusing them changes no weight.
struct ResampleAxis {
  int extent = 0;                       // the length of the line that is resized
  double scale = 1;                     // input pixels for each resized pixel
  double origin = 0;                    // where the resized line starts, in input pixels
  Numbering source;                     // from a pixel of the unresized line to one of the input
  Numbering result;                     // from a pixel of the result to one of the resized line
  int weight_bits = kPillowWeightBits;  // of the fraction; Arithmetic::torch has fewer

  static constexpr ResampleAxis between(int from, int to) {
    return {.extent = from, .scale = static_cast<double>(from) / to};
  }
};

struct Resample {
  Size size;
  ResampleAxis x;
  ResampleAxis y;
  Filter filter = Filter::bilinear;
  bool antialias = true;
  Arithmetic arithmetic = Arithmetic::own;

  STOKER_PORTABLE constexpr bool is_exact() const { return arithmetic != Arithmetic::own; }
};

inline ImageType result_type(const Resample& resample, ImageType type) {
  type.size = resample.size;
  return type;
}

STOKER_PORTABLE constexpr bool overshoots(Filter filter) {
  return filter == Filter::bicubic || filter == Filter::lanczos;
}

STOKER_PORTABLE constexpr double radius_of(Filter filter) {
  if (filter == Filter::lanczos) return 3;
  if (filter == Filter::bicubic) return 2;
  return filter == Filter::area ? 0.5 : 1;
}

}  // namespace stoker
