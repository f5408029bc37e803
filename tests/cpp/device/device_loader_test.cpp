#include <gtest/gtest.h>

#include <set>

#include "base/fail.h"
#include "device/emulated_gpu.h"
#include "image/codec/encode.h"
#include "image/gpu/device_pool.h"
#include "pixels/rendering.h"
#include "stoker/stoker.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace stoker::device {
namespace {

class DeviceLoader : public testing::Test {
 protected:
  DeviceLoader() {
    Rng rng(4);
    for (int i = 0; i < 9; ++i) {
      const TestImage noise = random_image(rng, ImageType::of({40 + i, 30}, 3, DType::uint8));
      std::vector<uint8_t> file = i == 0 ? encode_png(noise.view())
                                         : encode_jpeg(noise.view(), 90, {.progressive = i == 1});
      if (i == 2) file.resize(file.size() - 300);
      folder_.write(fmt::format("class{}/{}.jpg", i % 2, i), file);
    }
  }

  Pipeline pipeline() const {
    return image_folder(folder_.path())
        .map({Op("RandomCrop", {{"size", 20}}), Op("HorizontalFlip"),
              Op("Rescale", {{"scale", 0.5}})})
        .batch(4);
  }

  // An emulated device's memory can be read as it is.
  static std::vector<std::vector<uint8_t>> columns_of(const Pipeline& pipeline, Dict options) {
    const bool is_on_device = !Value(options)["cuda"].is_null();
    options.insert(options.end(),
                   {{"threads", 2}, {"channels_first", true}, {"seek_index", false}});
    Loader loader(pipeline, options);
    std::vector<std::vector<uint8_t>> columns;
    for (const Batch& batch : loader) {
      for (const Column& column : batch.columns) {
        EXPECT_EQ(column.device.has_value(), is_on_device);
        columns.emplace_back(column.tensor.bytes().begin(), column.tensor.bytes().end());
      }
    }
    return columns;
  }

  EmulatedGpu gpu_;
  ScratchFolder folder_;
};

TEST_F(DeviceLoader, GivesTheCpusBatchesInEachPlacement) {
  for (const char* on_error : {"replace", "mask"}) {
    const auto expected = columns_of(pipeline(), {{"on_error", on_error}});
    for (const std::string placement : {"cpu", "gpu", "auto"}) {
      EmulatedGpu::segment_launches = 0;
      EXPECT_EQ(
          columns_of(pipeline(), {{"on_error", on_error}, {"cuda", 0}, {"placement", placement}}),
          expected);
      EXPECT_EQ(EmulatedGpu::segment_launches > 0, placement != "cpu");
    }
  }
  EXPECT_EQ(EmulatedGpu::live_allocations, 0);
}

TEST_F(DeviceLoader, SkimsAFileOnceForAllItsViews) {
  const Dict crop{{"op", "RandomCrop"}, {"size", 20}};
  const Pipeline views =
      image_folder(folder_.path()).map({Op("Views", {{"ops", List{crop, crop}}})}).batch(9);
  Loader loader(views, {{"cuda", 0},
                        {"placement", "gpu"},
                        {"on_error", "mask"},
                        {"threads", 0},
                        {"seek_index", false}});
  loader.batch(0, 0);
  // Seven files are baseline JPEG, and the one that is cut short has a replacement.
  EXPECT_GE(EmulatedGpu::skimmed_files, 7);
  EXPECT_LE(EmulatedGpu::skimmed_files, 9);
}

TEST_F(DeviceLoader, MixesImagesOnTheDevice) {
  const Pipeline mixed = pipeline().map({Op("CutMix"), Op("MixUp"), Op("CutMixOrMixUp")});
  const auto expected = columns_of(mixed, {{"on_error", "mask"}});
  ASSERT_NE(expected.front(), columns_of(pipeline(), {{"on_error", "mask"}}).front());
  EmulatedGpu::segment_launches = 0;
  const auto found = columns_of(mixed, {{"on_error", "mask"}, {"cuda", 0}, {"placement", "gpu"}});
  EXPECT_GT(EmulatedGpu::segment_launches, 0);
  ASSERT_EQ(found.size(), expected.size());
  for (size_t column = 0; column < found.size(); column += 3) {
    ASSERT_EQ(found[column].size(), expected[column].size());
    const auto* own = reinterpret_cast<const float*>(found[column].data());
    const auto* other = reinterpret_cast<const float*>(expected[column].data());
    for (size_t i = 0; i < found[column].size() / sizeof(float); ++i)
      ASSERT_NEAR(own[i], other[i], 1e-4);
    EXPECT_EQ(found[column + 1], expected[column + 1]);
  }
  EXPECT_EQ(EmulatedGpu::live_allocations, 0);
}

TEST_F(DeviceLoader, CanLeaveTheOtherFieldsOnTheHost) {
  Loader loader(pipeline(),
                {{"cuda", 0}, {"images_only", true}, {"on_error", "mask"}, {"seek_index", false}});
  const Batch batch = loader.batch(0, 0);
  EXPECT_EQ(batch["image"].device, 0);
  EXPECT_FALSE(batch["label"].device);
  EXPECT_FALSE(batch["valid"].device);
}

TEST_F(DeviceLoader, NamesABadFile) {
  EXPECT_TRUE(fails_with(ErrorKind::decode, "class0/2.jpg: the JPEG ends", [&] {
    columns_of(pipeline(), {{"cuda", 0}});
  }));
}

TEST_F(DeviceLoader, UploadsWhatTheCpuHasToMake) {
  const Pipeline ragged =
      image_folder(folder_.path()).then("batch", {{"size", 4}, {"ragged", "image"}});
  EXPECT_EQ(columns_of(ragged, {{"on_error", "replace"}, {"cuda", 0}}),
            columns_of(ragged, {{"on_error", "replace"}}));
  EXPECT_TRUE(fails_with(ErrorKind::argument, "it is ragged", [&] {
    columns_of(ragged, {{"cuda", 0}, {"placement", "gpu"}});
  }));
}

TEST_F(DeviceLoader, ReusesABufferOnlyAfterTheConsumersWork) {
  const auto pool = std::make_shared<DevicePool>(open_backend(0));
  const auto lease_and_drop = [&] { return pool->lease(DType::uint8, {1000}).data; };
  const std::byte* first = lease_and_drop();
  EXPECT_NE(lease_and_drop(), first) << "it has no fence yet";
  pool->fence_returned();
  EXPECT_EQ(lease_and_drop(), first);

  EmulatedGpu::is_consumer_busy = true;
  std::set<const std::byte*> buffers;
  for (int i = 0; i < 20; ++i) {
    pool->fence_returned();
    buffers.insert(lease_and_drop());
  }
  EXPECT_EQ(buffers.size(), 3);
  EXPECT_EQ(EmulatedGpu::waits_for_consumer, 18);
  pool->close();
}

}  // namespace
}  // namespace stoker::device
