// A pass runs one primitive over a whole image, with the vector kernels. If it has no kernel for
// the image, it writes nothing and returns false, and the reference back end is used instead.
#pragma once

#include <optional>

#include "image/cpu/writer.h"
#include "image/program/compose.h"
#include "image/program/program.h"

namespace stoker {

// What a pass works on. `out` is dense and is not `in`.
struct Pass {
  const ImageType& type;  // of the input
  ImageView in;
  ImageView out;
  Scratch& image_memory;
  Scratch& row_memory;

  // The last pass gets a writer if its result still needs converting. It may then stream() all its
  // rows while they are in cache, using `out` as scratch. Otherwise `out` is written afterwards.
  Writer* writer = nullptr;
  mutable bool has_streamed = false;

  void stream(const ImageView& rows, int first_row) const {
    writer->write(rows, first_row);
    has_streamed = true;
  }
};

bool run_pass(const Extend& extend, const Pass& pass);
bool run_pass(const Orient& orient, const Pass& pass);
bool run_pass(const Saturate& saturate, const Pass& pass);
bool run_pass(const Hsv& hsv, const Pass& pass);
bool run_pass(const Blur& blur, const Pass& pass);
bool run_pass(const Sharpen& sharpen, const Pass& pass);
bool run_pass(const Paint& paint, const Pass& pass);
bool run_pass(const Warp& warp, const Pass& pass);
bool run_pass(const Convolve& convolve, const Pass& pass);
bool run_pass(const Median& median, const Pass& pass);
bool run_pass(const Displace& displace, const Pass& pass);
bool run_pass(const Lookup& lookup, const Pass& pass);
bool run_pass(const Paste& paste, const Pass& pass);
bool run_pass(const BoxBlur& blur, const Pass& pass);
bool run_pass(const PillowWarp& warp, const Pass& pass);
bool run_pass(const GrayBlend& blend, const Pass& pass);
bool run_pass(const ChangeColorSpace& change, const Pass& pass);
bool run_pass(const Clahe& clahe, const Pass& pass);
bool run_pass(const TorchWarp& warp, const Pass& pass);
bool run_pass(const TorchHue& hue, const Pass& pass);
bool run_pass(const PermuteChannels& permute, const Pass& pass);

// The fallback for a primitive with no pass of its own, which the reference back end then runs.
template <class Kind>
bool run_pass(const Kind& /*primitive*/, const Pass& /*pass*/) {
  return false;
}

// Runs the Tone that `instructions` starts with, and as many after it as fit into one table.
// Returns how many that was.
size_t run_tones(std::span<const Instruction> instructions, const Pass& pass);

// Fallbacks for images that are not 8-bit RGB, which work on one row of floats at a time.
bool run_in_floats(const Tone& tone, const Pass& pass);
bool run_in_floats(const Saturate& saturate, const Pass& pass);
bool run_in_floats(const Hsv& hsv, const Pass& pass);

// Where the warp's pass would copy its input to. An input that is made there needs no copy.
std::optional<ImageView> place_for_input(const Warp& warp, const ImageType& input,
                                         Scratch& image_memory);

// Draws a border around an image that lies at `inside` of `canvas`.
void draw_border(const ImageView& canvas, Rect inside, const Border& border);

// Copies the input into the pass's image memory, as `dtype`, and draws a border around it. Returns
// the part inside the border. A vector may be read from any pixel.
ImageView with_border(const Pass& pass, Size margin, const Border& border, DType dtype);

// Combines two rows of a batch in place.
void run_compose(const Compose& compose, std::byte* first, std::byte* second);

}  // namespace stoker
