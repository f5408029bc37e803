#include "image/gpu/skim.h"

#include <gtest/gtest.h>

#include "device/emulated_gpu.h"
#include "image/codec/encode.h"
#include "image/codec/jpeg/baseline_decoder.h"
#include "pixels/rendering.h"

namespace stoker::device {
namespace {

class DeviceSkim : public testing::Test {
 protected:
  // Noise of varying strength, so that blocks end early as in a photograph.
  std::vector<uint8_t> random_file(Size most) {
    const Size size{rng_.integer(1, most.width), rng_.integer(1, most.height)};
    TestImage image =
        random_image(rng_, ImageType::of(size, rng_.chance(0.2) ? 1 : 3, DType::uint8));
    const int shift = rng_.integer(1, 7);
    for (std::byte& value : image.bytes) value >>= shift;
    const JpegOptions options{rng_.integer(1, 2), rng_.integer(1, 2), false, rng_.chance(0.5),
                              rng_.chance(0.5) ? rng_.integer(1, 30) : 0};
    return encode_jpeg(image.view(), rng_.integer(20, 98), options);
  }

  std::optional<jpeg::SeekIndex> by_device(std::span<const uint8_t> file) {
    const UnindexedFile unindexed{file, jpeg::parse_header(file).value()};
    return Skim(device_, {&unindexed, 1}).index(0);
  }

  EmulatedGpu gpu_;
  Device device_{0, kLeastWorkspace};
  jpeg::BaselineDecoder cpu_;
  Rng rng_{5};
};

TEST_F(DeviceSkim, BuildsTheCpusIndex) {
  for (int trial = 0; trial < 40; ++trial) {
    std::vector<uint8_t> file = random_file(trial == 0 ? Size{900, 900} : Size{300, 200});
    if (trial % 4 == 1) {  // as in an MPO file
      const std::vector<uint8_t> second = random_file({100, 100});
      file.insert(file.end(), second.begin(), second.end());
    }
    ASSERT_EQ(by_device(file), *cpu_.index(file).value().index) << "trial " << trial;
  }
}

TEST_F(DeviceSkim, AcceptsNoDamageThatTheCpuRefuses) {
  int accepted = 0;
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<uint8_t> file = random_file({60, 40});
    const auto first = static_cast<int>(jpeg::parse_header(file).value().scan_start);
    const auto at = file.begin() + rng_.integer(first, static_cast<int>(file.size()) - 1);
    if (trial % 5 == 0) {
      file.erase(at, trial % 2 == 0 ? at + 1 : file.end());
    } else if (trial % 5 == 1) {
      file.insert(at, {0xff, static_cast<uint8_t>(rng_.integer(0xd0, 0xd9))});
    } else {
      *at ^= 1 << rng_.below(8);
    }
    const std::optional<jpeg::IndexedFile> expected = cpu_.index(file);
    refused += expected ? 0 : 1;
    const std::optional<jpeg::SeekIndex> found = by_device(file);
    if (!found) continue;
    ++accepted;
    ASSERT_TRUE(expected) << "trial " << trial;
    ASSERT_EQ(*found, *expected->index) << "trial " << trial;
  }
  EXPECT_GT(accepted, 30);
  EXPECT_GT(refused, 30);
}

TEST_F(DeviceSkim, LeavesOutFilesThatDoNotFit) {
  const std::vector<uint8_t> small = random_file({50, 50});
  std::vector<uint8_t> large = small;
  large.resize(SkimLane::kBytes);
  const jpeg::Header header = jpeg::parse_header(small).value();
  const std::vector<UnindexedFile> files = {{small, header}, {large, header}, {small, header}};
  Skim skim(device_, files);
  EXPECT_FALSE(skim.index(1));
  EXPECT_EQ(skim.index(0), *cpu_.index(small).value().index);
  EXPECT_EQ(skim.index(2), skim.index(0));
}

}  // namespace
}  // namespace stoker::device
