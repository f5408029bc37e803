#include <gtest/gtest.h>

#include <set>

#include "device/emulated_gpu.h"
#include "image/codec/encode.h"
#include "op/operation.h"
#include "pixels/rendering.h"
#include "sample/composite.h"
#include "stoker/stoker.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace stoker {
namespace {

constexpr int kSide = 16;
constexpr int kGap = 3;
constexpr int kBackground = 7;

// Puts another sample's image to the right of the own, and notes which sample that was.
struct SideBySide {
  size_t partner_field = 0;

  void declare(Parameters& /*parameters*/) {}

  void bind(Binding& binding) {
    binding.effects.partners = 1;
    binding.write(binding.read(0), true).type.shape.reset();
    partner_field = binding.add({.name = "partner"});
  }

  void apply(OpContext& context, Sample& sample) const {
    Sample other = context.services->partner(context);
    sample.fields[0] =
        composite_of({2 * kSide + kGap, kSide},
                     {Tile(sample, 0, 0, 0, "left"), Tile(other, 0, kSide + kGap, 0, "right")},
                     PerChannel::all(kBackground));
    sample.fields[partner_field].set_integer(other.index);
  }
};
STOKER_OP(SideBySide);

using Bytes = std::vector<uint8_t>;

class ComposedRows : public testing::Test {
 protected:
  ComposedRows() {
    Rng rng(2);
    for (int i = 0; i < 6; ++i) {
      const auto noise = random_image(rng, ImageType::of({30 + i, 24}, 3, DType::uint8));
      folder_.write(fmt::format("{}.jpg", i), encode_jpeg(noise.view(), 90, {}));
    }
  }

  Pipeline squares() const {
    return image_folder(folder_.path()).map({Op("CenterCrop", {{"size", kSide}})});
  }

  static Batch whole(const Pipeline& pipeline, Dict options = {}) {
    options.emplace_back("seek_index", false);
    return Loader(pipeline.batch(6), options).batch(0, 0);
  }

  static Bytes bytes_of(const Tensor& tensor) {
    return {tensor.bytes().begin(), tensor.bytes().end()};
  }

  ScratchFolder folder_;
};

TEST_F(ComposedRows, LaterOpsWorkOnTheComposite) {
  constexpr int kWidth = 2 * kSide + kGap;
  constexpr int kKept = 11;
  const Tensor alone = whole(squares())["image"].tensor;
  const Batch batch =
      whole(squares().map({Op("SideBySide"), Op("CenterCrop", {{"size", List{kSide, kKept}}})}));
  std::set<int64_t> partners;
  for (int row = 0; row < 6; ++row) {
    const int64_t partner = batch["partner"].tensor.as<int64_t>()[row];
    EXPECT_NE(partner, row);
    partners.insert(partner);
    Bytes expected;
    for (int y = 0; y < kSide; ++y) {
      const Bytes left = bytes_of(alone.row(row).row(y));
      const Bytes right = bytes_of(alone.row(partner).row(y));
      Bytes line = left;
      line.insert(line.end(), size_t{3} * kGap, kBackground);
      line.insert(line.end(), right.begin(), right.end());
      const std::span kept =
          std::span(line).subspan(size_t{3} * (kWidth - kKept) / 2, size_t{3} * kKept);
      expected.insert(expected.end(), kept.begin(), kept.end());
    }
    EXPECT_EQ(bytes_of(batch["image"].tensor.row(row)), expected);
  }
  EXPECT_GT(partners.size(), 1);
}

TEST_F(ComposedRows, AreTheSameOnAnyThreadsAndOnTheDevice) {
  const device::EmulatedGpu gpu;
  const Pipeline pipeline =
      squares().map({Op("VerticalFlip"), Op("SideBySide"), Op("HorizontalFlip")});
  const Bytes expected = bytes_of(whole(pipeline, {{"threads", 0}})["image"].tensor);
  EXPECT_EQ(bytes_of(whole(pipeline, {{"threads", 3}})["image"].tensor), expected);
  EXPECT_EQ(bytes_of(whole(pipeline, {{"cuda", 0}, {"placement", "gpu"}})["image"].tensor),
            expected);
  EXPECT_NE(Loader(pipeline).plan().find("SideBySide (2 samples)"), std::string::npos);
}

TEST_F(ComposedRows, CannotBeCached) {
  EXPECT_TRUE(fails_with(ErrorKind::argument, "combines samples", [&] {
    squares().map({Op("SideBySide")}).then("cache", {{"memory", 1 << 20}, {"freeze", true}});
  }));
}

}  // namespace
}  // namespace stoker
