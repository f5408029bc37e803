#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "image/codec/jpeg/index_bundle.h"
#include "image/codec/seek_index_store.h"
#include "jpeg/comparison.h"
#include "storage/file.h"

namespace stoker::jpeg::comparison {
namespace {

namespace fs = std::filesystem;

class SeekIndexes : public testing::Test {
 protected:
  static constexpr int kFiles = 4;
  static constexpr DecodeRequest kRequest{{70, 20, 50, 25}};

  SeekIndexes() {
    for (int i = 0; i < kFiles; ++i) {
      files_.push_back(make_jpeg({.size = {128, 48},
                                  .options = {.restart_interval = i == 0 ? 5 : 0},
                                  .seed = static_cast<uint64_t>(i)}));
      expected_.push_back(slice_of_whole(files_.back(), kRequest));
    }
  }
  ~SeekIndexes() override { fs::remove_all(cache_); }

  void expect_right_pixels(SeekIndexStore& store, int first = 0, int end = kFiles) {
    BaselineDecoder decoder(&store);
    for (int i = first; i < end; ++i) {
      EXPECT_TRUE(with_ours(files_[i], kRequest, decoder) == expected_[i]) << "file " << i;
    }
  }

  // One run of a program over all the files.
  SeekIndexStore::Counters run(int64_t memory = kDefaultSeekIndexMemory) {
    SeekIndexStore store(cache_, "source", memory);
    expect_right_pixels(store);
    store.flush();
    return store.counters();
  }

  std::vector<fs::path> bundles() const {
    std::vector<fs::path> found;
    for (const auto& entry : fs::recursive_directory_iterator(cache_)) {
      if (entry.path().extension() == ".seek") found.push_back(entry.path());
    }
    return found;
  }

  const std::string cache_ = testing::TempDir() + "stoker-seek-" + std::to_string(getpid());
  std::vector<Bytes> files_;
  std::vector<Outcome> expected_;
};

TEST_F(SeekIndexes, ACropIndexesItsWholeFileForLaterRuns) {
  EXPECT_EQ(run().built, kFiles);
  SeekIndexStore store(cache_, "source");
  BaselineDecoder decoder(&store);
  for (const Bytes& file : files_) {
    ASSERT_TRUE(store.find(SeekIndexStore::key_of(file)));
    const DecodeRequest whole{{0, 0, 128, 48}};
    EXPECT_TRUE(with_ours(file, whole, decoder) == with_libjpeg(file, whole));
  }
  EXPECT_EQ(store.counters().built, 0);
  EXPECT_EQ(store.counters().disk_reads, kFiles);
}

TEST_F(SeekIndexes, ADamagedFileGetsNoIndex) {
  SeekIndexStore store("", "");
  Bytes file = files_[1];
  file.erase(file.end() - 200, file.end() - 2);
  EXPECT_FALSE(BaselineDecoder(&store).index(file));
  EXPECT_EQ(with_libjpeg(file, {{0, 0, 8, 8}}).error, "");
  EXPECT_EQ(store.counters().entries, 0);
}

TEST_F(SeekIndexes, TakeAtMostFourPercentOfEachFile) {
  Rng rng(1);
  int stored = 0;
  for (int i = 0; i < 60; ++i) {
    const Bytes file = make_jpeg(random_recipe(rng, 200));
    SeekIndexStore store("", "");
    BaselineDecoder decoder(&store);
    ASSERT_TRUE(decoder.index(file));
    if (const auto found = store.find(SeekIndexStore::key_of(file))) {
      ++stored;
      EXPECT_LE(write_bundle({{KeyedIndex{0, found}}}).size() * 25, file.size());
    }
  }
  EXPECT_GT(stored, 5);
}

TEST_F(SeekIndexes, OffsetsAddressTheFilesOwnBytes) {
  // With a marker after every MCU, each point lies just after one.
  const Bytes file = make_jpeg(
      {.size = {256, 64}, .quality = 100, .options = {.restart_interval = 1}, .noise = 255});
  const auto index = BaselineDecoder().index(file)->index;
  ASSERT_NE(as_text(file).find(std::string{'\xFF', '\0'}), std::string::npos);
  ASSERT_GT(index->points.size(), 8U);
  for (const SeekPoint& point : std::span(index->points).subspan(1)) {
    EXPECT_EQ(point.bit_offset() % 8, 0U);
    EXPECT_EQ(big16(&file[point.bit_offset() / 8 - 2]) & 0xFFF8, 0xFFD0);
  }
  EXPECT_EQ(index->scan_end, file.size() - 2);
}

TEST_F(SeekIndexes, BeyondTheMemoryCapTheyAreReadFromDisk) {
  SeekIndexStore store(cache_, "source", 300);
  expect_right_pixels(store);
  store.flush();
  for (int epoch = 0; epoch < 2; ++epoch) expect_right_pixels(store);
  const SeekIndexStore::Counters counters = store.counters();
  EXPECT_GT(counters.memory_bytes, 0);
  EXPECT_LE(counters.memory_bytes, 300);
  EXPECT_EQ(counters.built, kFiles);
  EXPECT_EQ(counters.disk_reads, 2 * (kFiles - 1));
}

TEST_F(SeekIndexes, WithNoFolderTheCapHoldsToo) {
  SeekIndexStore store("", "", 300);
  expect_right_pixels(store);
  EXPECT_EQ(store.counters().entries, 1);
}

TEST_F(SeekIndexes, RanksShareWhatEachBuilt) {
  SeekIndexStore first(cache_, "source"), second(cache_, "source");
  expect_right_pixels(first, 0, 3);
  expect_right_pixels(second, 2, kFiles);
  first.flush();
  second.flush();
  first.flush();
  expect_right_pixels(first);
  expect_right_pixels(second);
  EXPECT_EQ(first.counters().built, 3);
  EXPECT_EQ(second.counters().built, 2);
  EXPECT_EQ(bundles().size(), 2U);
}

TEST_F(SeekIndexes, ManyThreadsAndStoresWriteAtOnce) {
  SeekIndexStore stores[] = {{cache_, "source", 0}, {cache_, "source"}};
  std::vector<std::thread> threads;
  for (int i = 0; i < 6; ++i) {
    threads.emplace_back([&, i] {
      for (int file = 0; file < 2 * kFiles; ++file) {
        expect_right_pixels(stores[i % 2], (file + i) % kFiles, (file + i) % kFiles + 1);
        stores[i % 2].flush();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  const SeekIndexStore::Counters later = run();
  EXPECT_EQ(later.built, 0);
  EXPECT_EQ(later.damaged_bundles, 0);
}

TEST_F(SeekIndexes, ABundleCutOrChangedAnywhereIsNoticedAndMended) {
  run();
  const fs::path path = bundles().at(0);
  const Tensor stored = read_whole_file(path);
  for (size_t at = 0; at < stored.size_in_bytes(); at += 5) {
    Bytes bundle(stored.bytes().begin(), stored.bytes().end());
    if (at % 2 == 0) bundle.resize(at);
    if (at % 2 == 1) bundle[at] ^= 1 << at % 8;
    fs::remove_all(cache_);
    write_atomically(path, bundle);
    ASSERT_EQ(run().damaged_bundles, 1) << at;
    if (at % 7 == 0) {
      ASSERT_EQ(run().built, 0) << at;
    }
  }
}

TEST_F(SeekIndexes, ACacheClearedOrCutDuringARunCostsOnlyTime) {
  run();
  SeekIndexStore store(cache_, "source", 0);
  expect_right_pixels(store, 0, 1);
  fs::resize_file(bundles().at(0), 20);
  expect_right_pixels(store);
  store.flush();
  fs::remove_all(cache_);
  expect_right_pixels(store);
  store.flush();
  EXPECT_EQ(run().built, 0);
}

TEST_F(SeekIndexes, AFolderThatCannotBeWrittenLeavesThemInMemory) {
  write_atomically(cache_, {});  // a file where the folder should be
  SeekIndexStore store(cache_, "source");
  expect_right_pixels(store);
  store.flush();
  expect_right_pixels(store);
  EXPECT_EQ(store.counters().hits, kFiles);
  EXPECT_EQ(store.counters().failed_writes, 1);
  EXPECT_NE(store.last_write_error().find(cache_), std::string::npos);
}

// No checksum guards against a writer's own mistake, so only safety is promised here.
TEST_F(SeekIndexes, AnIndexThatLiesReadsNothingOutOfBounds) {
  Rng rng(2);
  int rebuilt = 0;
  for (int i = 0; i < 200; ++i) {
    const Bytes& file = files_[i % kFiles];
    SeekIndex index = *BaselineDecoder().index(file)->index;
    index.points[rng.below(std::ssize(index.points))].set_bit_offset(
        static_cast<uint32_t>(rng.below(9 * std::ssize(file))));
    if (i % 10 == 0) index.scan_end = static_cast<uint32_t>(rng.below(2 * std::ssize(file)));
    if (i % 10 == 1) index.segment_mcus = rng.integer(-1, 9);
    SeekIndexStore store("", "");
    store.insert(SeekIndexStore::key_of(file), std::make_shared<const SeekIndex>(index));
    BaselineDecoder decoder(&store);
    const Outcome outcome = with_ours(file, {{0, 0, 128, 48}}, decoder);
    EXPECT_TRUE(outcome.error == "declined" || outcome.pixels.size() == 128 * 48 * 3);
    rebuilt += static_cast<int>(store.counters().built - 1);
  }
  EXPECT_GT(rebuilt, 50);
}

TEST(IndexBundle, HasTheDocumentedBytes) {
  const auto index = std::make_shared<const SeekIndex>(SeekIndex{8, 0x1234, {{2, 1, {3, -4, 5}}}});
  const Bytes bundle = write_bundle({{KeyedIndex{0x0807060504030201, index}}});
  std::string hex;
  for (const uint8_t byte : bundle)
    hex += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  EXPECT_EQ(hex,
            "53544b5345454b01"
            "01000000"
            "7c49083c"  // header
            "0102030405060708"
            "1a000000"  // directory
            "75eb3f700a09fb8d"
            "34120000"
            "08000000"
            "020001000300fcff0500");
  const BundleEntry entry =
      read_directory(FileBytes(bundle).first(28), bundle.size()).value().at(0);
  EXPECT_EQ(read_index(FileBytes(bundle).subspan(entry.offset), entry.key), *index);
  EXPECT_FALSE(read_index(FileBytes(bundle).subspan(entry.offset), entry.key + 1));
}

}  // namespace
}  // namespace stoker::jpeg::comparison
