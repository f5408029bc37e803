// Random images and programs, and ways to run and compare them.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "base/random.h"
#include "image/program/program.h"

namespace stoker {

// Dense, and exactly as large as its pixels, so that a sanitizer sees any access beyond them.
struct TestImage {
  ImageType type;
  std::vector<std::byte> bytes;

  explicit TestImage(const ImageType& image_type) : type(image_type), bytes(type.bytes()) {}
  ImageView view() const { return type.view(const_cast<std::byte*>(bytes.data())); }
};

// Noise, which hides no error of position. Half are of the tuned kind, 8-bit RGB.
TestImage random_image(Rng& rng, int largest_side = 44);
TestImage random_image(Rng& rng, const ImageType& type);

Rect random_rect_within(Rng& rng, Size size);
Orient random_orient(Rng& rng);
Border random_border(Rng& rng, int modes);
Matrix random_matrix(Rng& rng, Size size);
Tone random_tone(Rng& rng, const ImageType& type);
Attachment random_floats(Rng& rng, Program& program, int64_t count, double low, double high);
Convolve random_convolution(Rng& rng, Program& program);
Displace random_displacement(Rng& rng, Program& program);
Paste random_paste(Rng& rng, Program& program);

// The work that takes only 8-bit images of one or three channels. The first three kinds resize.
inline constexpr int kByteSteps = 15;
void append_byte_step(Rng& rng, int kind, Program& program);

TestImage by_reference(const Program& program, const TestImage& input);

// Feeds a renderer strips of random heights, each in memory of its own.
TestImage by_renderer(const Program& program, const TestImage& input, Rng& rng);

struct Difference {
  double largest = 0;
  double mean = 0;
};
Difference difference(const TestImage& first, const TestImage& second);

// Calls `check` with each vector target that this CPU has selected in turn.
void on_every_target(const std::function<void()>& check);

}  // namespace stoker
