// These run under the sanitizers. tests/python/video compares the frames with FFmpeg's.
#include <gtest/gtest.h>

#include "base/fail.h"
#include "base/random.h"
#include "device/emulated_gpu.h"
#include "stoker/stoker.h"
#include "support/scratch_folder.h"
#include "tools/single_video.h"
#include "video/color.h"

namespace stoker::video {
namespace {

class Videos : public testing::Test {
 protected:
  void SetUp() override {
    try {
      backend();
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
    if (std::system("ffmpeg -version >/dev/null") != 0) GTEST_SKIP() << "there is no ffmpeg";
  }

  Tensor encode(const std::string& name, const std::string& options) const {
    const std::string path = folder_.path() + "/" + name;
    std::filesystem::create_directories(std::filesystem::path(path).parent_path());
    const std::string command = fmt::format(
        "ffmpeg -v error -f lavfi -i testsrc2=size=80x48:rate=24:duration=1 -g 8 {} '{}'", options,
        path);
    EXPECT_EQ(std::system(command.c_str()), 0);
    return open_storage(path)->read(path, nullptr);
  }

  ScratchFolder folder_;
};

TEST_F(Videos, ChangedBytesGiveFramesOrADecodeError) {
  Rng rng(1);
  for (const auto& [name, options] : {std::pair{"a.mp4", "-c:v libx264"},
                                      {"a.mkv", "-c:v libx264"},
                                      {"a.avi", "-c:v mpeg4 -bf 2"},
                                      {"a.webm", "-c:v libvpx-vp9 -cpu-used 8"}}) {
    const Tensor whole = encode(name, options);
    int read = 0;
    int refused = 0;
    for (int turn = 0; turn < 40; ++turn) {
      const int64_t size = turn % 4 == 0 ? 1 + rng.below(whole.shape[0]) : whole.shape[0];
      const Tensor file = Tensor::copy_of(DType::uint8, {size}, whole.data);
      for (int i = 0; i < turn % 5; ++i) file.as<uint8_t>()[rng.below(size)] = rng.bits();
      try {
        const std::vector<int64_t> frames = {rng.below(24), rng.below(24), 23};
        EXPECT_EQ(decode_video(VideoFile(file), name, frames, {}).shape[0], 3);
        ++read;
      } catch (const Error& error) {
        EXPECT_TRUE(error.kind() == ErrorKind::decode || error.kind() == ErrorKind::argument);
        ++refused;
      }
    }
    EXPECT_GT(read, 0) << name;
    EXPECT_GT(refused, 0) << name;
  }
}

TEST_F(Videos, TheGpuRunsTheOpsAndGivesTheCpusBatches) {
  const device::EmulatedGpu gpu;
  for (const char* name : {"run/a.mp4", "run/b.mkv", "walk/c.avi"}) encode(name, "-c:v libx264");
  const Pipeline pipeline =
      Pipeline::open("videos",
                     {{"path", folder_.path()}, {"frames", 3}, {"stride", 2}, {"clips", 2}})
          .shuffle()
          .map({Op("RandomCrop", {{"size", 21}}), Op("HorizontalFlip"), Op("Invert")})
          .batch(4)
          .map({Op("CutMix")});
  const auto bytes_of = [&](Dict options) {
    options.emplace_back("threads", options.empty() ? 2 : 0);
    Loader loader(pipeline, options);
    std::string bytes;
    for (const Batch& batch : loader) bytes += batch.columns[0].tensor.text();
    return bytes;
  };
  const std::string expected = bytes_of({});
  EXPECT_EQ(expected.size(), 6 * 3 * 21 * 21 * 3);
  EXPECT_EQ(bytes_of({{"cuda", 0}, {"placement", "cpu"}}), expected);
  const int for_mixing_alone = device::EmulatedGpu::launches.exchange(0);
  EXPECT_EQ(bytes_of({{"cuda", 0}}), expected);
  EXPECT_GT(device::EmulatedGpu::launches, for_mixing_alone);
}

// The planes have no padding, so that the address sanitizer sees any read beyond them.
TEST(VideoColor, TheKernelIsWithinALevelOfTheDefinition) {
  Rng rng(2);
  for (int turn = 0; turn < 200; ++turn) {
    Picture picture{.size = {rng.integer(1, 70), rng.integer(1, 20)},
                    .depth = 8 + 2 * rng.integer(0, 2),
                    .matrix = static_cast<Matrix>(rng.integer(0, 4)),
                    .is_full_range = rng.chance(0.5)};
    const int step = picture.depth > 8 ? 2 : 1;
    const std::array shifts = {rng.integer(0, 1), rng.integer(0, 1)};
    std::array<std::vector<uint8_t>, 3> planes;
    for (size_t i = 0; i < 3; ++i) {
      const auto [shift_x, shift_y] = i == 0 ? std::array{0, 0} : shifts;
      const ptrdiff_t stride = ptrdiff_t{(picture.size.width + shift_x) >> shift_x} * step;
      planes[i].resize(stride * ((picture.size.height + shift_y) >> shift_y));
      for (size_t j = 0; j < planes[i].size(); ++j) {
        planes[i][j] = rng.below(j % step == 0 ? 256 : 1 << (picture.depth - 8));
      }
      picture.components[i] = {planes[i].data(), stride, step, shift_x, shift_y};
    }
    const int x = rng.integer(0, picture.size.width - 1);
    const int y = rng.integer(0, picture.size.height - 1);
    const Rect crop{x, y, rng.integer(1, picture.size.width - x), picture.size.height - y};
    const auto converted = [&](DType dtype) {
      Tensor pixels = Tensor::allocate(dtype, {crop.height, crop.width, 3});
      CopyingSink sink(ImageView::dense(pixels.data, crop.size(), 3, dtype));
      convert(picture, {.crop = crop, .dtype = dtype}, sink);
      return pixels;
    };
    const Tensor quick = converted(DType::uint8);
    const Tensor defined = converted(DType::uint16);
    for (int64_t i = 0; i < quick.shape.elements(); ++i) {
      ASSERT_NEAR(quick.as<uint8_t>()[i], defined.as<uint16_t>()[i] / 257.0, 1) << turn;
    }
  }
}

}  // namespace
}  // namespace stoker::video
