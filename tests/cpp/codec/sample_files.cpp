#include "codec/sample_files.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <tiffio.h>
#include <unistd.h>
#include <webp/encode.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <random>

#include "image/codec/encode.h"
#include "image/codec/formats.h"

namespace stoker::samples {
namespace {

class ImageSink : public RowSink {
 public:
  void accept(const ImageView& strip, int first_row) override {
    EXPECT_EQ(values.size(), static_cast<size_t>(first_row) * strip.row_bytes());
    for (int y = 0; y < strip.size.height; ++y) {
      values.insert(values.end(), strip.row<uint8_t>(y), strip.row<uint8_t>(y) + strip.row_bytes());
    }
  }

  std::vector<uint8_t> values;
};

File webp_file(const TestImage& image, bool lossless) {
  const auto [width, height] = image.size;
  const uint8_t* rgb = image.values.data();
  uint8_t* bytes = nullptr;
  const size_t size = lossless ? WebPEncodeLosslessRGB(rgb, width, height, 3 * width, &bytes)
                               : WebPEncodeRGB(rgb, width, height, 3 * width, 70, &bytes);
  File file(bytes, bytes + size);
  WebPFree(bytes);
  return file;
}

File tiff_file(const TestImage& image, int compression, bool tiled) {
  constexpr int kTile = 16;
  const std::string path = fmt::format("{}stoker-sample-{}.tiff", testing::TempDir(), getpid());
  TIFF* tiff = TIFFOpen(path.c_str(), "w");
  const auto [width, height] = image.size;
  TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, width);
  TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, height);
  TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8);
  TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 3);
  TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB);
  TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  TIFFSetField(tiff, TIFFTAG_COMPRESSION, compression);
  if (tiled) {
    TIFFSetField(tiff, TIFFTAG_TILEWIDTH, kTile);
    TIFFSetField(tiff, TIFFTAG_TILELENGTH, kTile);
    for (int y = 0; y < height; y += kTile) {
      for (int x = 0; x < width; x += kTile) {
        TestImage part =
            image.crop({x, y, std::min(kTile, width - x), std::min(kTile, height - y)});
        std::array<uint8_t, size_t{3} * kTile * kTile> tile{};
        for (int row = 0; row < part.size.height; ++row) {
          std::copy_n(part.view().row<uint8_t>(row), 3 * part.size.width, &tile[3 * kTile * row]);
        }
        TIFFWriteTile(tiff, tile.data(), x, y, 0, 0);
      }
    }
  } else {
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, 5);
    for (int y = 0; y < height; ++y) {
      TIFFWriteScanline(tiff, image.crop({0, y, width, 1}).values.data(), y);
    }
  }
  TIFFClose(tiff);
  std::ifstream stream(path, std::ios::binary);
  File file(std::istreambuf_iterator<char>(stream), {});
  std::remove(path.c_str());
  return file;
}

// The red channel, as indices into a palette of greys, in an interlaced frame smaller than its
// screen. Codes of 8 bits, with the dictionary cleared before it widens them, are plain bytes.
File gif_file(const TestImage& image) {
  const auto [width, height] = image.size;
  File file = {'G', 'I', 'F', '8', '9', 'a'};
  const auto put_words = [&](std::initializer_list<int> words) {
    for (const int word : words) {
      file.insert(file.end(), {static_cast<uint8_t>(word), static_cast<uint8_t>(word >> 8)});
    }
  };
  put_words({width + 3, height + 2});
  file.insert(file.end(), {0x83, 0, 0});
  for (uint8_t i = 0; i < 16; ++i) file.insert(file.end(), 3, i);
  file.insert(file.end(), {'!', 0xFE, 2, 'h', 'i', 0, ','});
  put_words({2, 1, width, height});
  file.insert(file.end(), {0x40, 7});
  for (size_t i = 0; i < image.values.size(); i += 3) {
    file.insert(file.end(), {2, 0x80, static_cast<uint8_t>(image.values[i] % 16)});
  }
  file.insert(file.end(), {1, 0x81, 0, ';'});
  return file;
}

File bmp_file(const TestImage& image, bool runs) {
  const auto [width, height] = image.size;
  const int palette_bytes = runs ? 16 * 4 : 0;
  File file = {'B', 'M'};
  const int planes_and_bits = 1 | (runs ? 4 : 24) << 16;
  for (const int field : {0, 0, 54 + palette_bytes, 40, width, height, planes_and_bits,
                          runs ? 2 : 0, 0, 0, 0, 0, 0}) {
    for (int shift = 0; shift < 32; shift += 8)
      file.push_back(static_cast<uint8_t>(field >> shift));
  }
  for (int i = 0; i < palette_bytes; ++i) file.push_back(static_cast<uint8_t>(i));
  for (int y = height - 1; y >= 0; --y) {
    const File row = image.crop({0, y, width, 1}).values;
    for (size_t i = 0; i < row.size(); i += 3) {
      for (const uint8_t byte : runs ? File{1, row[i]} : File{row[i + 2], row[i + 1], row[i]}) {
        file.push_back(byte);
      }
    }
    file.resize(file.size() + static_cast<size_t>(runs ? 2 : width % 4));
  }
  return file;
}

File ppm_file(const TestImage& image, bool plain) {
  std::string text = fmt::format("P{}\n# a comment\n{} {}\n255\n", plain ? 3 : 6, image.size.width,
                                 image.size.height);
  for (const uint8_t value : image.values) {
    text += plain ? fmt::format("{} ", value) : std::string(1, static_cast<char>(value));
  }
  return {text.begin(), text.end()};
}

}  // namespace

ImageView TestImage::view() {
  return ImageView::dense(reinterpret_cast<std::byte*>(values.data()), size, channels,
                          DType::uint8);
}

TestImage TestImage::crop(Rect area) const {
  TestImage part{area.size(), channels, {}};
  for (int y = area.y; y < area.bottom(); ++y) {
    const auto row = values.begin() + (ptrdiff_t{y} * size.width + area.x) * channels;
    part.values.insert(part.values.end(), row, row + ptrdiff_t{area.width} * channels);
  }
  return part;
}

TestImage noise(Size size, int channels, unsigned seed) {
  TestImage image{size, channels, File(static_cast<size_t>(size.area() * channels))};
  std::mt19937 random(seed);
  for (uint8_t& value : image.values) value = static_cast<uint8_t>(random());
  return image;
}

std::vector<NamedFile> of_every_format(Size size) {
  TestImage image = noise(size);
  return {
      {"baseline JPEG", encode_jpeg(image.view(), 60, {.optimize = true}), false},
      {"progressive JPEG", encode_jpeg(image.view(), 60, {.progressive = true}), false},
      {"JPEG with restarts", encode_jpeg(image.view(), 60, {1, 1, false, true, 1}), false},
      {"PNG", encode_png(image.view()), true},
      {"lossy WebP", webp_file(image, false), false},
      {"lossless WebP", webp_file(image, true), true},
      {"LZW TIFF", tiff_file(image, COMPRESSION_LZW, false), true},
      {"tiled TIFF", tiff_file(image, COMPRESSION_ADOBE_DEFLATE, true), true},
      {"BMP", bmp_file(image, false), true},
      {"BMP with runs", bmp_file(image, true), false},
      {"GIF", gif_file(image), false},
      {"raw PPM", ppm_file(image, false), true},
      {"plain PPM", ppm_file(image, true), true},
  };
}

TestImage decode(FileBytes file, std::optional<Rect> crop, int reduction) {
  constexpr int64_t kMaxPixels = 100'000;  // keeps a flipped bit in a header quick
  const ImageInfo info = probe(file, kMaxPixels);
  const Rect area = crop.value_or(Rect::whole(reduced_size(info.size, reduction)));
  ImageSink sink;
  CodecScratch scratch;  // fresh, so that a sanitizer sees its true bounds
  decode_file({file, info, {area, reduction}, &sink}, scratch);
  EXPECT_EQ(std::ssize(sink.values), area.size().area() * 3);
  return {area.size(), 3, std::move(sink.values)};
}

}  // namespace stoker::samples
