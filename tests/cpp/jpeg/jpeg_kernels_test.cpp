// The vector kernels against the plain arithmetic that a device runs.
#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "base/random.h"
#include "image/codec/jpeg/color.h"
#include "image/codec/jpeg/color_math.h"
#include "image/codec/jpeg/idct.h"
#include "pixels/rendering.h"

namespace stoker::jpeg {
namespace {

struct alignas(64) BlockBatch {
  int16_t blocks[kIdctBatch][kBlockSize] = {};
  int16_t quantizer[kBlockSize] = {};
};

// Only the first `extent` coefficients are set, which reaches the short cuts for sparse blocks.
BlockBatch random_batch(Rng& rng, int extent, int magnitude) {
  BlockBatch batch;
  for (int16_t& value : batch.quantizer) value = static_cast<int16_t>(rng.integer(1, 4));
  for (auto& block : batch.blocks) {
    for (int i = 0; i < extent; ++i) {
      block[i] = static_cast<int16_t>(rng.integer(-magnitude, magnitude));
    }
  }
  return batch;
}

// Returns whether the blocks were in range.
template <int kSide>
bool expect_plain_transform(BlockBatch& batch) {
  constexpr size_t kStride = kIdctBatch * kSide;
  std::array<uint8_t, kStride*kSide> expected = {}, samples = {};
  bool in_range = true;
  for (size_t i = 0; i < kIdctBatch; ++i) {
    int16_t natural[kBlockSize];
    for (int k = 0; k < kBlockSize; ++k) {
      natural[natural_position(k)] = dequantize(batch.blocks[i][k], batch.quantizer[k]);
    }
    in_range &= inverse_dct<kSide>(natural, &expected[i * kSide], kStride);
  }
  on_every_target([&] {
    BlockBatch copy = batch;
    int16_t* blocks[kIdctBatch];
    for (size_t i = 0; i < kIdctBatch; ++i) blocks[i] = copy.blocks[i];
    EXPECT_EQ(
        inverse_dct_blocks(blocks, kIdctBatch, batch.quantizer, kSide, samples.data(), kStride),
        in_range);
    for (const auto& block : copy.blocks) EXPECT_EQ(std::ranges::count(block, 0), kBlockSize);
    EXPECT_TRUE(!in_range || samples == expected) << "side " << kSide;
  });
  return in_range;
}

TEST(JpegKernels, TransformAsThePlainArithmeticDoes) {
  Rng rng(1);
  int in_range = 0;
  int trials = 0;
  for (const int extent : {1, 3, 8, 10, 11, 15, 25, 32, 33, 64}) {
    for (const int magnitude : {2, 90, 200, 700, 32767}) {
      BlockBatch batch = random_batch(rng, extent, magnitude);
      in_range += expect_plain_transform<8>(batch) ? 1 : 0;
      expect_plain_transform<4>(batch);
      expect_plain_transform<2>(batch);
      ++trials;
    }
  }
  EXPECT_GT(in_range, 20);
  EXPECT_LT(in_range, trials - 10);
}

TEST(JpegKernels, TransformEachCoefficientAtTheLimitOfItsRange) {
  BlockBatch batch;
  std::fill_n(batch.quantizer, kBlockSize, 1);
  for (int k = 0; k < kBlockSize; ++k) {
    int16_t& coefficient = batch.blocks[k % kIdctBatch][k];
    coefficient = k % 2 == 0 ? kMaxColumnSum : -kMaxColumnSum;
    EXPECT_TRUE(expect_plain_transform<8>(batch));
    coefficient = kMaxColumnSum + 1;
    EXPECT_FALSE(expect_plain_transform<8>(batch));
    coefficient = 0;
  }
}

TEST(JpegKernels, ConvertEveryChromaAsThePlainArithmeticDoes) {
  constexpr size_t kCount = 256 * 256;
  std::vector<uint8_t> y(kCount + kRowOverreach), cb(y), cr(y), expected(3 * kCount);
  Rng rng(2);
  for (size_t i = 0; i < kCount; ++i) {
    y[i] = static_cast<uint8_t>(rng.bits());
    cb[i] = static_cast<uint8_t>(i);
    cr[i] = static_cast<uint8_t>(i >> 8);
    ycbcr_to_rgb(y[i], cb[i], cr[i], &expected[3 * i]);
  }
  on_every_target([&] {
    std::vector<uint8_t> rgb(expected.size() + kRowOverreach);
    ycbcr_to_rgb_row(y.data(), cb.data(), cr.data(), kCount, rgb.data());
    EXPECT_TRUE(std::equal(expected.begin(), expected.end(), rgb.begin()));
  });
}

TEST(JpegKernels, UpsampleAsThePlainArithmeticDoes) {
  Rng rng(3);
  std::array<std::array<uint8_t, 70 + kRowOverreach>, 3> plane = {};
  for (auto& row : plane) {
    for (uint8_t& value : row) value = static_cast<uint8_t>(rng.bits());
  }
  const auto sample = [&](int column, int row) { return plane[row][column]; };
  const auto check = [&](const Upsampling& up) {
    for (int y = 0; y < 3 << up.shift_y; ++y) {
      std::array<int16_t, 70 + kRowOverreach> sums = {};
      std::array<uint8_t, 140 + kRowOverreach> chroma = {};
      upsample_row(up, y, plane[y >> up.shift_y].data(),
                   plane[farther_sample(y, up.shift_y, up.smooth, 3)].data(), up.plane.width,
                   sums.data(), chroma.data());
      for (int x = 0; x < up.plane.width << up.shift_x; ++x) {
        ASSERT_EQ(chroma[x], upsampled_chroma(up, x, y, sample)) << x << ", " << y;
      }
    }
  };
  on_every_target([&] {
    for (const int width : {1, 2, 3, 16, 33, 70}) {
      for (const bool smooth : {false, true}) {
        check({{width, 3}, 1, 1, smooth});
        check({{width, 3}, 1, 0, smooth});
        check({{width, 3}, 0, 1, smooth});
      }
    }
  });
}

}  // namespace
}  // namespace stoker::jpeg
