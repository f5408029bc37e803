// Seeded JPEG files, and ways to decode them that can be compared. The fuzz targets use it too.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "base/random.h"
#include "image/codec/encode.h"
#include "image/codec/formats.h"
#include "image/codec/jpeg/baseline_decoder.h"
#include "image/codec/jpeg/crop_decoder.h"
#include "image/codec/jpeg/progressive/progressive_decoder.h"
#include "stoker/error.h"

namespace stoker::jpeg::comparison {

using Bytes = std::vector<uint8_t>;

struct Recipe {
  Size size;
  int channels = 3;
  int quality = 90;
  JpegOptions options = {};
  int noise = 40;  // 0 gives sparse blocks, and 255 full ones with long codes
  uint64_t seed = 0;
};

// Waves under noise that grows from left to right.
inline Bytes make_jpeg(const Recipe& recipe) {
  Rng rng(make_key(recipe.seed));
  const auto [width, height] = recipe.size;
  Bytes values;
  const int phase = rng.integer(0, 511);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      uint64_t bits = rng.bits();
      for (int channel = 0; channel < recipe.channels; ++channel, bits >>= 8) {
        const int wave = std::abs((phase + x * (3 - channel) + y * (1 + channel)) % 512 - 256);
        const int noise = static_cast<int8_t>(bits) * recipe.noise / 128 * (x + 1) / width;
        values.push_back(static_cast<uint8_t>(std::clamp(wave + noise, 0, 255)));
      }
    }
  }
  auto* const data = reinterpret_cast<std::byte*>(values.data());
  return encode_jpeg(ImageView::dense(data, recipe.size, recipe.channels, DType::uint8),
                     recipe.quality, recipe.options);
}

inline Recipe random_recipe(Rng& rng, int longest_side) {
  constexpr int kNoise[] = {0, 4, 40, 255};
  const auto side = [&] { return rng.integer(1, rng.chance(0.2) ? 6 : longest_side); };
  return {.size = {side(), side()},
          .channels = rng.chance(0.15) ? 1 : 3,
          .quality = rng.chance(0.2) ? 100 : rng.integer(1, 100),
          .options = {.horizontal_sampling = rng.integer(1, 2),
                      .vertical_sampling = rng.integer(1, 2),
                      .optimize = rng.chance(0.5),
                      .restart_interval = rng.chance(0.3) ? rng.integer(1, 20) : 0},
          .noise = kNoise[rng.below(4)],
          .seed = rng.bits()};
}

inline DecodeRequest random_request(Rng& rng, Size size, int reduction) {
  const auto [width, height] = reduced_size(size, reduction);
  const int x = rng.integer(0, width - 1);
  const int y = rng.integer(0, height - 1);
  return {{x, y, rng.integer(1, width - x), rng.integer(1, height - y)}, reduction};
}

class Collector final : public RowSink {
 public:
  Bytes pixels;

  void accept(const ImageView& strip, int first_row) override {
    pixels.resize(first_row * strip.row_bytes());
    for (int y = 0; y < strip.size.height; ++y) {
      pixels.insert(pixels.end(), strip.row<uint8_t>(y), strip.row<uint8_t>(y) + strip.row_bytes());
    }
  }
};

// Pixels, or else the error's message.
struct Outcome {
  Bytes pixels;
  std::string error;

  bool operator==(const Outcome&) const = default;
};

template <class Decode>
Outcome outcome_of(FileBytes file, const DecodeRequest& request, Decode decode) {
  Collector sink;
  try {
    DecodeJob job{file, probe(file), request, &sink};
    CodecScratch scratch;
    decode(job, scratch);
    return {std::move(sink.pixels), {}};
  } catch (const Error& error) {
    return {{}, error.what()};
  }
}

inline Outcome with_libjpeg(FileBytes file, const DecodeRequest& request) {
  return outcome_of(file, request, decode_file);
}

// As a loader decodes: our decoder, and libjpeg for what that declines.
inline Outcome with_decoder(FileBytes file, const DecodeRequest& request, Decoder& decoder) {
  return outcome_of(file, request, [&](DecodeJob& job, CodecScratch&) { decoder.decode(job); });
}

// Our decoder alone, so that no comparison passes by falling back.
template <class OurDecoder>
Outcome with_ours(FileBytes file, const DecodeRequest& request, OurDecoder& decoder) {
  bool accepted = false;
  const Outcome outcome = outcome_of(file, request, [&](DecodeJob& job, CodecScratch& scratch) {
    CropDecoder crops;
    accepted = decoder.decode(job, crops, scratch);
  });
  return accepted ? outcome : Outcome{{}, "declined"};
}

// The request's slice of libjpeg's whole RGB image at that scale, which no cropping code touched.
inline Outcome slice_of_whole(FileBytes file, const DecodeRequest& request) {
  const Size size = reduced_size(probe(file).size, request.reduction);
  Outcome whole = with_libjpeg(file, {Rect::whole(size), request.reduction});
  if (!whole.error.empty()) return whole;
  Collector sink;
  auto* const data = reinterpret_cast<std::byte*>(whole.pixels.data());
  sink.accept(ImageView::dense(data, size, 3, DType::uint8).crop(request.crop), 0);
  return {std::move(sink.pixels), {}};
}

}  // namespace stoker::jpeg::comparison
