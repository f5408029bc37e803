#include "image/codec/jpeg/progressive/progressive_decoder.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "image/codec/jpeg/index_bundle.h"
#include "image/codec/seek_index_store.h"
#include "jpeg/scan_scripts.h"
#include "pixels/rendering.h"
#include "storage/file.h"

namespace stoker::jpeg::comparison {
namespace {

using Indexing = ProgressiveDecoder::Indexing;

void expect_libjpegs_pixels(FileBytes file, const DecodeRequest& request,
                            ProgressiveDecoder& decoder) {
  const Outcome expected = slice_of_whole(file, request);
  ASSERT_EQ(expected.error, "");
  ASSERT_TRUE(with_ours(file, request, decoder) == expected)
      << "1/" << request.reduction << " at " << request.crop.x << "," << request.crop.y;
}

const Recipe kIndexedRecipe{.size = {320, 120}, .quality = 97, .options = {1, 1, true}};

TEST(ProgressiveDecoder, EqualsLibjpegWithRandomScansOnEveryTarget) {
  Rng rng(1);
  ProgressiveDecoder decoder;
  on_every_target([&] {
    for (int i = 0; i < 100; ++i) {
      const Recipe recipe = random_recipe(rng, 70);
      SCOPED_TRACE(recipe.seed);
      const Bytes file = make_progressive(rng, recipe);
      expect_libjpegs_pixels(file, {Rect::whole(recipe.size)}, decoder);
      expect_libjpegs_pixels(file, random_request(rng, recipe.size, 1 << i % 4), decoder);
    }
  });
}

TEST(ProgressiveDecoder, EqualsLibjpegThroughAnIndexThatAnyCropBuilds) {
  Rng rng(2);
  SeekIndexStore store("", "");
  ProgressiveDecoder decoder(&store);
  int with_tall_segments = 0;
  for (int i = 0; i < 24; ++i) {
    Recipe recipe = random_recipe(rng, 1);
    recipe.size = {rng.integer(400, 700), rng.integer(100, 200)};
    SCOPED_TRACE(recipe.seed);
    const Bytes file = make_progressive(rng, recipe);
    for (int j = 0; j < 3; ++j) {
      expect_libjpegs_pixels(file, random_request(rng, recipe.size, 1 << (i + j) % 4), decoder);
    }
    expect_libjpegs_pixels(file, {Rect::whole(recipe.size)}, decoder);

    SeekIndexStore other("", "");
    if (ProgressiveDecoder(&other).index(file) != Indexing::indexed) continue;
    const uint64_t key = SeekIndexStore::key_of(file);
    const std::shared_ptr<const SeekIndex> index = other.find(key);
    EXPECT_TRUE(*index == *store.find(key));
    with_tall_segments += index->segment_mcus >= 2 * parse_whole_file(file)->mcu_columns ? 1 : 0;
  }
  EXPECT_GT(with_tall_segments, 4);
  EXPECT_GT(store.counters().built - with_tall_segments, 4);
  EXPECT_EQ(store.counters().hits, 4 * store.counters().built);
}

// Its runs of empty blocks are the longest that a symbol can give, and cross many segments.
TEST(ProgressiveDecoder, EqualsLibjpegOnAnImageThatIsNearlyBlank) {
  const Size size{2048, 1200};
  std::vector<std::byte> pixels(size.area(), std::byte{128});
  Rng rng(3);
  for (int i = 0; i < size.width * 100; ++i) pixels[i] = static_cast<std::byte>(rng.bits());
  pixels.back() = std::byte{0};
  const Bytes file = encode_jpeg(ImageView::dense(pixels.data(), size, 1, DType::uint8), 95,
                                 {.progressive = true});
  SeekIndexStore store("", "");
  ProgressiveDecoder decoder(&store);
  for (const Rect crop : {Rect{9, 90, 30, 30}, Rect{1900, 1100, 148, 100}, Rect{999, 80, 50, 99}}) {
    expect_libjpegs_pixels(file, {crop}, decoder);
  }
  EXPECT_EQ(store.counters().hits, 2);
}

TEST(ProgressiveDecoder, GivesEveryColourAndDepthAsLibjpegsPathDoes) {
  ProgressiveDecoder decoder;
  for (const int channels : {1, 3}) {
    const Bytes file =
        make_jpeg({.size = {50, 40}, .channels = channels, .options = {.progressive = true}});
    for (const Color color : {Color::rgb, Color::gray, Color::rgba}) {
      for (const DType dtype : {DType::uint8, DType::uint16}) {
        const DecodeRequest request{{3, 5, 41, 33}, 1, color, dtype};
        EXPECT_TRUE(with_ours(file, request, decoder) == with_libjpeg(file, request));
      }
    }
  }
}

TEST(ProgressiveDecoder, LeavesFilesThatLackBitsToLibjpegsSmoothing) {
  const Bytes baseline = make_jpeg({.size = {40, 40}, .channels = 1});
  const Bytes file = with_scans(baseline, {{1, {0}}, {1, {0}, 1, 63, 0, 1}});
  ProgressiveDecoder ours;
  EXPECT_EQ(ours.index(file), Indexing::declined);
  EXPECT_EQ(ours.index(baseline), Indexing::declined);
  Decoder decoder;
  const DecodeRequest request{{0, 0, 40, 40}};
  EXPECT_TRUE(with_decoder(file, request, decoder) == slice_of_whole(file, request));
}

TEST(ProgressiveDecoder, ItsIndexIsSmallAndSurvivesABundle) {
  const Bytes file = make_jpeg(kIndexedRecipe);
  SeekIndexStore store("", "");
  ASSERT_EQ(ProgressiveDecoder(&store).index(file), Indexing::indexed);
  const KeyedIndex keyed{SeekIndexStore::key_of(file), store.find(SeekIndexStore::key_of(file))};
  const Bytes bundle = write_bundle({&keyed, 1});
  EXPECT_LE(bundle.size(), file.size() / 25);
  const size_t head = read_head_size(bundle, bundle.size()).value();
  EXPECT_TRUE(read_index(FileBytes(bundle).subspan(head), keyed.key) == *keyed.index);
}

TEST(ProgressiveDecoder, AnIndexOfAnotherShapeIsBuiltAgain) {
  const Bytes file = make_jpeg(kIndexedRecipe);
  const uint64_t key = SeekIndexStore::key_of(file);
  SeekIndexStore store("", "");
  ProgressiveDecoder decoder(&store);
  decoder.index(file);
  const SeekIndex right = *store.find(key);
  std::vector<SeekIndex> wrong(5, right);
  wrong[0].scan_points.pop_back();
  wrong[1].scan_points.push_back(0);
  wrong[2].segment_mcus = 0;
  wrong[3].segment_mcus = 1;
  wrong[4].scan_points.insert(wrong[4].scan_points.begin(), {0xFE, 0xFF, 0xFF, 0xFF});
  for (const SeekIndex& index : wrong) {
    store.insert(key, std::make_shared<const SeekIndex>(index));
    expect_libjpegs_pixels(file, {{200, 60, 70, 50}}, decoder);
    EXPECT_TRUE(*store.find(key) == right);
  }
}

// libjpeg reads every scan to its end first, so damage below the crop is an error too.
TEST(ProgressiveDecoder, ADamagedFileGetsLibjpegsVerdictWithAndWithoutAnIndex) {
  Rng rng(4);
  SeekIndexStore store("", "");
  Decoder plain, indexed(&store);
  int errors = 0;
  for (int i = 0; i < 20; ++i) {
    Recipe recipe = random_recipe(rng, 1);
    recipe.size = {250, 40};
    const Bytes clean = make_progressive(rng, recipe);
    for (int j = 0; j < 24; ++j) {
      Bytes file = clean;
      const auto at = static_cast<size_t>(rng.integer(200, static_cast<int>(file.size()) - 1));
      if (j % 8 == 0) file.resize(at);
      if (j % 8 == 1) file.erase(file.begin() + static_cast<ptrdiff_t>(at));
      if (j % 8 == 2) file[at] = 0xFF;
      if (j % 8 > 2) file[at] ^= 1 << rng.below(8);
      const DecodeRequest request = random_request(rng, recipe.size, 1);
      const Outcome expected = with_libjpeg(file, request);
      errors += expected.error.empty() ? 0 : 1;
      for (Decoder* decoder : {&plain, &indexed, &indexed}) {
        ASSERT_TRUE(with_decoder(file, request, *decoder) == expected) << i << " " << j;
      }
    }
  }
  EXPECT_GT(errors, 100);
  EXPECT_LT(errors, 400);
  EXPECT_GT(store.counters().hits, 10);
}

TEST(ProgressiveDecoder, RefusesAHugeClaimAtOnce) {
  Bytes file = make_jpeg({.size = {16, 16}, .options = {.progressive = true}});
  std::fill_n(&file[as_text(file).find("\xFF\xC2") + 5], 4, 0xF0);
  EXPECT_EQ(ProgressiveDecoder().index(file), Indexing::declined);
}

TEST(ProgressiveDecoder, EqualsLibjpegOnThePublicFiles) {
  const char* const folder = std::getenv("STOKER_TEST_DATA");
  if (folder == nullptr) GTEST_SKIP() << "set STOKER_TEST_DATA to the folder of public test files";
  Rng rng(5);
  SeekIndexStore store("", "");
  ProgressiveDecoder decoder(&store);
  int accepted = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() != ".jpg") continue;
    SCOPED_TRACE(entry.path());
    const Tensor file = read_whole_file(entry.path());
    if (ProgressiveDecoder().index(file.bytes()) == Indexing::declined) continue;
    ++accepted;
    for (const int reduction : {1, 2, 4, 8, 1}) {
      const DecodeRequest request = random_request(rng, probe(file.bytes()).size, reduction);
      expect_libjpegs_pixels(file.bytes(), request, decoder);
    }
  }
  // These are all the 8-bit Huffman ones but for CMYK, RGB and rare samplings. Seven are
  // photographs.
  EXPECT_GE(accepted, 22);
  EXPECT_GE(store.counters().hits, 7 * 4);
}

}  // namespace
}  // namespace stoker::jpeg::comparison
