// The threads' work, here so that the sanitizers see it. The Python tests cover the behaviour.
#include <gtest/gtest.h>

#include <thread>

#include "base/fail.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/system/host_queue.h"
#include "base/system/thread_context.h"
#include "image/codec/encode.h"
#include "stoker/stoker.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace stoker {
namespace {

uint64_t checksum_of(const Batch& batch) {
  uint64_t sum = 0;
  for (const Column& column : batch.columns) {
    sum = hash_text({column.tensor.as<char>(), column.tensor.size_in_bytes()}, sum);
  }
  return sum;
}

std::vector<uint64_t> epoch_checksums(Loader& loader) {
  std::vector<uint64_t> sums;
  for (const Batch& batch : loader) sums.push_back(checksum_of(batch));
  return sums;
}

class LoaderTest : public testing::Test {
 protected:
  LoaderTest() {
    Rng rng(0);
    for (int i = 0; i < 23; ++i) {
      const Size size{rng.integer(20, 60), rng.integer(20, 60)};
      std::vector<std::byte> pixels(static_cast<size_t>(size.area()) * 3);
      for (std::byte& value : pixels) value = static_cast<std::byte>(rng.bits());
      const ImageView image = ImageView::dense(pixels.data(), size, 3, DType::uint8);
      folder_.write(fmt::format("class{}/{}.jpg", i % 3, i),
                    i % 5 == 0 ? encode_png(image) : encode_jpeg(image, 90));
    }
  }

  Pipeline pipeline() const {
    return image_folder(folder_.path())
        .shuffle(7)
        .map({Op("RandomResizedCrop", {{"size", 16}}), Op("HorizontalFlip")})
        .batch(5);
  }

  static Dict with_threads(int threads, const char* on_error = "raise") {
    return {{"threads", threads}, {"on_error", on_error}, {"seek_index", false}};
  }

  ScratchFolder folder_;
};

TEST_F(LoaderTest, GivesTheSameBatchesAtAnyThreadCount) {
  folder_.write_text("class1/page.jpg", "<html>");
  Loader alone(pipeline(), with_threads(0, "replace"));
  const std::vector<uint64_t> first = epoch_checksums(alone);
  const std::vector<uint64_t> second = epoch_checksums(alone);
  EXPECT_EQ(first.size(), 5);
  EXPECT_NE(first, second);
  for (const int threads : {1, 3, 16}) {
    Loader loader(pipeline(), with_threads(threads, "replace"));
    EXPECT_EQ(epoch_checksums(loader), first);
    EXPECT_EQ(epoch_checksums(loader), second);
  }
}

TEST_F(LoaderTest, StartsANewEpochAfterAnUnfinishedOneButContinuesAnEndlessPipeline) {
  Loader loader(pipeline(), with_threads(0));
  EXPECT_EQ(checksum_of(*loader.begin()), checksum_of(loader.batch(0, 0)));
  EXPECT_EQ(checksum_of(*loader.begin()), checksum_of(loader.batch(1, 0)));
  loader.set_epoch(1);
  EXPECT_EQ(checksum_of(*loader.begin()), checksum_of(loader.batch(1, 0)));

  Loader endless(pipeline().then("repeat", {}), with_threads(0));
  EXPECT_EQ(checksum_of(*endless.begin()), checksum_of(endless.batch(0, 0)));
  EXPECT_EQ(checksum_of(*endless.begin()), checksum_of(endless.batch(0, 1)));
}

TEST_F(LoaderTest, ServesBatchesInAnyOrderToSeveralCallers) {
  Dict options = with_threads(3);
  options.emplace_back("read_ahead", 1);
  Loader loader(pipeline(), options);
  const std::vector<uint64_t> expected = epoch_checksums(loader);
  const auto jump_about = [&](uint64_t key) {
    Rng rng(key);
    for (int i = 0; i < 20; ++i) {
      const int64_t number = rng.below(5);
      EXPECT_EQ(checksum_of(loader.batch(0, number)), expected[number]);
    }
  };
  std::thread other(jump_about, 1);
  jump_about(2);
  other.join();
}

TEST_F(LoaderTest, BatchesOutliveTheirLoader) {
  auto loader = std::make_unique<Loader>(pipeline(), with_threads(2));
  const Batch batch = loader->batch(0, 0);
  const uint64_t before = checksum_of(batch);
  loader->close();
  EXPECT_TRUE(fails_with(ErrorKind::usage, "closed", [&] { loader->batch(0, 1); }));
  loader.reset();
  EXPECT_EQ(checksum_of(batch), before);
  EXPECT_EQ(batch["image"].tensor.shape, (Shape{5, 16, 16, 3}));
}

class QueuedSquare final : public HostObject, public std::enable_shared_from_this<QueuedSquare> {
 public:
  Value call(const List& arguments) const override {
    return ThreadContext::current()->host_queue()->call(shared_from_this(), arguments);
  }
  std::string name() const override { return "square"; }
};

TEST(HostCalls, AreServedByOtherThreadsAndAbandonedOnClose) {
  const Dict arguments = {{"item", Handle(std::make_shared<QueuedSquare>())},
                          {"count", 1000},
                          {"fields", "square"},
                          {"kinds", "label"}};
  Loader loader(Pipeline::open("dataset", arguments).batch(4), {{"threads", 3}});
  std::thread host([queue = loader.host_queue()] {
    while (const auto call = queue->take()) {
      const int64_t index = *call->arguments[0].integer();
      const int64_t square = index * index;
      if (index < 4) queue->finish(*call, List{Tensor::copy_of(DType::int64, {}, &square)}, {});
    }
  });
  EXPECT_EQ(loader.batch(0, 0)["square"].tensor.as<int64_t>()[3], 9);
  loader.close();
  host.join();
}

}  // namespace
}  // namespace stoker
