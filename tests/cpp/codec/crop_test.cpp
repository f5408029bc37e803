#include <gtest/gtest.h>

#include <random>

#include "codec/sample_files.h"
#include "image/codec/encode.h"
#include "support/errors.h"

namespace stoker::samples {
namespace {

void expect_crops_equal_slices(const File& file, int reduction, int count, std::mt19937& random) {
  const TestImage whole = decode(file, {}, reduction);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  for (int i = 0; i < count; ++i) {
    Rect crop{below(whole.size.width), below(whole.size.height)};
    crop.width = 1 + below(whole.size.width - crop.x);
    crop.height = 1 + below(whole.size.height - crop.y);
    ASSERT_TRUE(decode(file, crop, reduction) == whole.crop(crop))
        << crop.width << " x " << crop.height << " at " << crop.x << ", " << crop.y << " of 1/"
        << reduction;
  }
}

TEST(Formats, LosslessFilesGiveBackTheirPixels) {
  for (const Size size : {Size{1, 1}, Size{37, 19}}) {
    for (const NamedFile& file : of_every_format(size)) {
      EXPECT_EQ(decode(file.bytes) == noise(size), file.lossless) << file.name;
    }
  }
}

TEST(Formats, ACropEqualsTheSameSliceOfTheWholeImage) {
  std::mt19937 random(1);
  for (const NamedFile& file : of_every_format({53, 41})) {
    SCOPED_TRACE(file.name);
    expect_crops_equal_slices(file.bytes, 1, 40, random);
  }
}

TEST(Formats, JpegCropsAreExactAtEverySamplingAndReduction) {
  std::mt19937 random(2);
  for (const Size size : {Size{1, 1}, Size{5, 18}, Size{67, 83}}) {
    TestImage image = noise(size);
    for (const Size sampling :
         {Size{1, 1}, Size{2, 1}, Size{1, 2}, Size{2, 2}, Size{4, 1}, Size{4, 2}, Size{2, 4}}) {
      for (const bool progressive : {false, true}) {
        SCOPED_TRACE(testing::Message() << size.width << " wide, sampled " << sampling.width << "x"
                                        << sampling.height << ", progressive " << progressive);
        const File file =
            encode_jpeg(image.view(), 50, {sampling.width, sampling.height, progressive});
        for (const int reduction : {1, 2, 4, 8}) {
          expect_crops_equal_slices(file, reduction, size.width / 5 + 1, random);
        }
      }
    }
  }
}

TEST(Formats, RequestsMustFitTheImage) {
  const File png = encode_png(noise({8, 8}).view());
  EXPECT_TRUE(fails_with(ErrorKind::argument, "a crop of 5 x 1 at (4, 0)", [&] {
    decode(png, Rect{4, 0, 5, 1});
  }));
  EXPECT_TRUE(fails_with(ErrorKind::argument, "at 1/2", [&] { decode(png, {}, 2); }));
}

TEST(Formats, EncodersRefuseWhatTheFormatCannotHold) {
  TestImage five = noise({2, 2}, 5);
  EXPECT_TRUE(fails_with(ErrorKind::argument, "not 5 of uint8", [&] { encode_png(five.view()); }));
  EXPECT_TRUE(fails_with(ErrorKind::argument, "not 5 of", [&] { encode_jpeg(five.view(), 90); }));
  EXPECT_TRUE(fails_with(ErrorKind::argument, "sampling", [&] {
    encode_jpeg(noise({2, 2}).view(), 90, {.horizontal_sampling = 9});
  }));
}

}  // namespace
}  // namespace stoker::samples
