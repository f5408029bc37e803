#include <gtest/gtest.h>

#include <filesystem>

#include "image/codec/jpeg/skim_streams.h"
#include "image/codec/seek_index_store.h"
#include "jpeg/comparison.h"
#include "pixels/rendering.h"
#include "storage/file.h"

namespace stoker::jpeg::comparison {
namespace {

void expect_exact(FileBytes file, const DecodeRequest& request, BaselineDecoder& decoder) {
  const Outcome expected = slice_of_whole(file, request);
  ASSERT_EQ(expected.error, "");
  ASSERT_TRUE(with_ours(file, request, decoder) == expected)
      << "1/" << request.reduction << " at " << request.crop.x << "," << request.crop.y;
}

size_t find_marker(const Bytes& file, uint8_t marker) {
  return as_text(file).find(std::string{'\xFF', static_cast<char>(marker)});
}

TEST(BaselineDecoder, EqualsLibjpegOnRandomImagesOnEveryTarget) {
  Rng rng(1);
  BaselineDecoder decoder;
  on_every_target([&] {
    for (int i = 0; i < 120; ++i) {
      const Recipe recipe = random_recipe(rng, 70);
      SCOPED_TRACE(recipe.seed);
      const Bytes file = make_jpeg(recipe);
      for (const int reduction : {1, 2, 4, 8}) {
        expect_exact(file, random_request(rng, recipe.size, reduction), decoder);
        expect_exact(file, {Rect::whole(reduced_size(recipe.size, reduction)), reduction}, decoder);
      }
    }
  });
}

TEST(BaselineDecoder, EqualsLibjpegAcrossBandsAndPieces) {
  Rng rng(2);
  SeekIndexStore store("", "");
  BaselineDecoder decoder(&store);
  for (int i = 0; i < 24; ++i) {
    Recipe recipe = random_recipe(rng, 1);
    recipe.size = {rng.integer(300, 500), rng.integer(200, 300)};
    SCOPED_TRACE(recipe.seed);
    const Bytes file = make_jpeg(recipe);
    expect_exact(file, {Rect::whole(recipe.size)}, decoder);
    expect_exact(file, random_request(rng, recipe.size, 1 << i % 4), decoder);
  }
  EXPECT_GT(store.counters().hits, 10);
}

TEST(BaselineDecoder, EqualsLibjpegWithRestartIntervalsThatAboutFillAStream) {
  BaselineDecoder decoder;
  const Size size{400, 320};
  for (const int extra : {-1, 0, 1, 200}) {
    const int interval = static_cast<int>(SkimStreams::kFull) + extra;
    const Bytes file =
        make_jpeg({.size = size, .channels = 1, .options = {.restart_interval = interval}});
    expect_exact(file, {Rect::whole(size)}, decoder);
  }
}

TEST(BaselineDecoder, EqualsLibjpegWithAllStreamsBusyOnEveryTarget) {
  for (const int interval : {0, 1, 5}) {
    for (const int sampling : {1, 2}) {
      const Size size{600, 400};
      const JpegOptions options{.horizontal_sampling = sampling,
                                .vertical_sampling = sampling,
                                .optimize = interval == 5,
                                .restart_interval = interval};
      const Bytes file =
          make_jpeg({.size = size, .quality = 100, .options = options, .noise = 255});
      on_every_target([&] {
        SeekIndexStore store("", "");
        BaselineDecoder decoder(&store);
        expect_exact(file, {Rect::whole(size)}, decoder);
        expect_exact(file, {{37, 11, 560, 380}}, decoder);
      });
    }
  }
}

TEST(BaselineDecoder, AnAbandonedCropLeavesNoCoefficientsBehind) {
  struct Refusing final : RowSink {
    void accept(const ImageView&, int) override { throw std::runtime_error("refused"); }
  } sink;
  const Size size{400, 300};
  const Bytes noisy = make_jpeg({.size = size, .noise = 255});
  const Bytes smooth = make_jpeg({.size = size, .noise = 0});
  BaselineDecoder decoder;
  CropDecoder crops;
  CodecScratch scratch;
  EXPECT_THROW(decoder.decode({noisy, probe(noisy), {Rect::whole(size)}, &sink}, crops, scratch),
               std::runtime_error);
  expect_exact(smooth, {Rect::whole(size)}, decoder);
}

TEST(BaselineDecoder, EqualsLibjpegOnTheLongestRowsAndColumns) {
  BaselineDecoder decoder;
  for (const Size size : {Size{kMaxSide, 3}, Size{3, kMaxSide}}) {
    expect_exact(make_jpeg({.size = size}), {Rect::whole(size)}, decoder);
  }
}

TEST(BaselineDecoder, ACropOneColumnOffDiffers) {
  const Bytes file = make_jpeg({.size = {40, 40}});
  BaselineDecoder decoder;
  EXPECT_FALSE(with_ours(file, {{1, 0, 30, 30}}, decoder) ==
               slice_of_whole(file, {{0, 0, 30, 30}}));
}

TEST(BaselineDecoder, GivesEveryColourAndDepthAsLibjpegsPathDoes) {
  BaselineDecoder decoder;
  for (const int channels : {1, 3}) {
    const Bytes file = make_jpeg({.size = {50, 40}, .channels = channels});
    for (const Color color : {Color::rgb, Color::gray, Color::rgba}) {
      for (const DType dtype : {DType::uint8, DType::uint16}) {
        const DecodeRequest request{{3, 5, 41, 33}, 1, color, dtype};
        EXPECT_TRUE(with_ours(file, request, decoder) == with_libjpeg(file, request));
      }
    }
  }
}

// Every block is the same, so a piece that starts at a wrong bit never resynchronises.
TEST(BaselineDecoder, IndexesABlankImageWhosePiecesNeverMeet) {
  BaselineDecoder decoder;
  for (const int width : {1000, 1016, 1032}) {
    const Size size{width, 520};
    std::vector<std::byte> blank(size.area() * 3, std::byte{128});
    const Bytes file = encode_jpeg(ImageView::dense(blank.data(), size, 3, DType::uint8), 90);
    expect_exact(file, {{100, 40, 9, 20}, 8}, decoder);
  }
}

TEST(BaselineDecoder, DeclinesWhatIsNotBaseline) {
  BaselineDecoder decoder;
  const Size size{32, 32};
  EXPECT_FALSE(decoder.index(make_jpeg({.size = size, .options = {.progressive = true}})));
  EXPECT_FALSE(decoder.index(make_jpeg({.size = size, .options = {.horizontal_sampling = 4}})));
  EXPECT_TRUE(decoder.index(make_jpeg({.size = size})));
}

TEST(BaselineDecoder, TakesTinyFilesOnlyWhenTheirCodesRecur) {
  const auto file = [](int side, bool optimize, uint64_t seed) {
    return make_jpeg({.size = {side, side}, .options = {.optimize = optimize}, .seed = seed});
  };
  BaselineDecoder decoder;
  EXPECT_FALSE(decoder.is_worthwhile(file(32, true, 1)));
  EXPECT_FALSE(decoder.is_worthwhile(file(32, true, 2)));
  EXPECT_TRUE(decoder.is_worthwhile(file(200, true, 3)));
  EXPECT_FALSE(decoder.is_worthwhile(file(32, false, 4)));
  EXPECT_TRUE(decoder.is_worthwhile(file(32, false, 5)));
}

TEST(BaselineDecoder, AcceptsBytesAfterTheImageAndBeforeItsEndMarker) {
  BaselineDecoder decoder;
  Bytes file = make_jpeg({.size = {64, 64}});
  file.insert(file.end() - 2, 100, 0x55);
  file.insert(file.end(), {'m', 'p', '4', 0xFF, 0xD8, 0xFF});
  expect_exact(file, {{0, 0, 64, 64}}, decoder);
}

TEST(BaselineDecoder, RefusesAHugeClaimAtOnce) {
  Bytes file = make_jpeg({.size = {16, 16}, .options = {.restart_interval = 1}});
  std::fill_n(&file[find_marker(file, 0xC0) + 5], 4, 0xF0);
  ASSERT_TRUE(parse_header(file));
  EXPECT_FALSE(BaselineDecoder().index(file));
}

TEST(BaselineDecoder, LeavesOverflowingCoefficientsToLibjpeg) {
  Bytes file = make_jpeg({.size = {32, 32}, .quality = 100, .noise = 255});
  std::fill_n(&file[find_marker(file, 0xDB) + 5], kBlockSize, 255);
  BaselineDecoder ours;
  Decoder decoder;
  with_decoder(file, {{0, 0, 1, 1}}, decoder);  // so that it has seen the codes
  for (const int reduction : {1, 2, 4, 8}) {
    const DecodeRequest request{{0, 0, 32 / reduction, 32 / reduction}, reduction};
    EXPECT_EQ(with_ours(file, request, ours).error, "declined");
    EXPECT_TRUE(with_decoder(file, request, decoder) == with_libjpeg(file, request));
  }
}

TEST(BaselineDecoder, ADamagedFileGetsLibjpegsVerdictWithAndWithoutAnIndex) {
  Rng rng(3);
  SeekIndexStore store("", "");
  Decoder plain, indexed(&store);
  int errors = 0;
  for (int i = 0; i < 40; ++i) {
    Recipe recipe = random_recipe(rng, 1);
    recipe.size = {72, 56};
    const Bytes clean = make_jpeg(recipe);
    const size_t scan = parse_header(clean)->scan_start;
    // Twice, so that the decoders have seen these codes and take so small a file.
    for (Decoder* decoder : {&plain, &plain, &indexed, &indexed})
      with_decoder(clean, {{0, 0, 1, 1}}, *decoder);
    for (int j = 0; j < 20; ++j) {
      Bytes file = clean;
      const size_t at = scan + rng.below(std::ssize(file) - static_cast<int64_t>(scan));
      if (j % 4 == 0) file.resize(at);
      if (j % 4 == 1) file.erase(file.begin() + static_cast<ptrdiff_t>(at));
      if (j % 4 == 2) file[at] = 0xFF;
      if (j % 4 == 3) file[at] ^= 1 << rng.below(8);
      const DecodeRequest request = random_request(rng, recipe.size, 1);
      const Outcome expected = with_libjpeg(file, request);
      errors += expected.error.empty() ? 0 : 1;
      for (Decoder* decoder : {&plain, &indexed, &indexed}) {
        ASSERT_TRUE(with_decoder(file, request, *decoder) == expected) << i << " " << j;
      }
    }
  }
  EXPECT_GT(errors, 200);
  EXPECT_LT(errors, 600);
}

TEST(BaselineDecoder, EqualsLibjpegOnThePublicFiles) {
  const char* const folder = std::getenv("STOKER_TEST_DATA");
  if (folder == nullptr) GTEST_SKIP() << "set STOKER_TEST_DATA to the folder of public test files";
  Rng rng(4);
  SeekIndexStore store("", "");
  BaselineDecoder decoder(&store);
  int accepted = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() != ".jpg") continue;
    SCOPED_TRACE(entry.path());
    const Tensor file = read_whole_file(entry.path());
    const std::optional<Header> header = parse_header(file.bytes());
    if (!header) continue;
    const int reduction = 1 << accepted++ % 4;
    expect_exact(file.bytes(), random_request(rng, header->size, reduction), decoder);
    expect_exact(file.bytes(), random_request(rng, header->size, 1), decoder);
  }
  EXPECT_GT(store.counters().hits, 100);
  EXPECT_GT(accepted, 400);
}

}  // namespace
}  // namespace stoker::jpeg::comparison
