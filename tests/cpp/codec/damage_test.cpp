#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "codec/sample_files.h"
#include "image/codec/encode.h"
#include "image/codec/jpeg_markers.h"
#include "support/errors.h"

namespace stoker::samples {
namespace {

constexpr Rect kFirstPixel{0, 0, 1, 1};

// Nothing if the file is refused, which only a decode error may do.
std::optional<TestImage> decode_or_refuse(const File& file, std::optional<Rect> crop = {}) {
  try {
    return decode(file, crop);
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::decode) << error.what();
    return std::nullopt;
  }
}

File first_bytes(const File& file, size_t count) { return {file.data(), file.data() + count}; }

size_t find_marker(const File& jpeg, char marker) {
  return as_text(jpeg).find(std::string{'\xFF', marker});
}

TEST(Damage, ACutFileIsRefusedUnlessEveryPixelIsThere) {
  testing::internal::CaptureStderr();
  for (const NamedFile& file : of_every_format({9, 17})) {
    const TestImage whole = decode(file.bytes);
    for (size_t size = 0; size < file.bytes.size(); ++size) {
      const File cut = first_bytes(file.bytes, size);
      if (!decode_or_refuse(cut, kFirstPixel)) continue;
      // Text cannot show that its very last number lost a digit.
      const bool undetectable = file.name == "plain PPM" && size + 4 > file.bytes.size();
      EXPECT_TRUE(decode(cut) == whole || undetectable) << file.name << " cut to " << size;
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Damage, FlippedBitsGiveAnErrorOrAnImage) {
  testing::internal::CaptureStderr();
  std::mt19937 random(3);
  for (const NamedFile& file : of_every_format({9, 17})) {
    int refused = 0;
    for (int i = 0; i < 300; ++i) {
      File damaged = file.bytes;
      // Every other flip is near an end, where the headers are.
      const size_t near_end = (damaged.size() - 120 + random() % 180) % damaged.size();
      damaged[i % 2 == 0 ? near_end : random() % damaged.size()] ^= 1 << random() % 8;
      refused += decode_or_refuse(damaged) ? 0 : 1;
    }
    EXPECT_GT(refused, 0) << file.name;
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Damage, TheLimitOnPixelsIsExact) {
  for (const NamedFile& file : of_every_format({9, 17})) {
    const int64_t area = probe(file.bytes).size.area();
    EXPECT_NO_THROW(probe(file.bytes, area));
    EXPECT_TRUE(fails_with(ErrorKind::decode, "max_pixels", [&] { probe(file.bytes, area - 1); }))
        << file.name;
  }
}

class DamagedJpeg : public testing::Test {
 protected:
  testing::AssertionResult refused_with(std::string_view words, std::optional<Rect> crop = {}) {
    return fails_with(ErrorKind::decode, words, [&] { decode(file, crop); });
  }

  File file = encode_jpeg(noise({32, 128}).view(), 80);
  const TestImage whole = decode(file);
};

TEST_F(DamagedJpeg, ACutNamesItsRowEvenBelowTheCrop) {
  file.resize(file.size() - 100);
  EXPECT_TRUE(refused_with("bytes, in row 113 of 128", kFirstPixel));
}

TEST_F(DamagedJpeg, ZerosDoNotHideACut) {
  std::fill(file.end() - 400, file.end(), 0);
  file.resize(file.size() + 4000);
  EXPECT_TRUE(refused_with("the JPEG ends after", kFirstPixel));
}

TEST_F(DamagedJpeg, BadEntropyDataCountsOnlyBeforeTheEndOfTheCrop) {
  file[file.size() - 100] = 0xFF;
  file[file.size() - 99] = 0xC4;
  const Rect above{3, 20, 20, 80};
  EXPECT_TRUE(decode(file, above) == whole.crop(above));
  EXPECT_TRUE(refused_with("breaks off in row 113 of 128", Rect{0, 120, 1, 1}));
}

TEST_F(DamagedJpeg, HarmlessOdditiesLoad) {
  File stray = file;
  stray.insert(stray.begin() + static_cast<ptrdiff_t>(find_marker(file, '\xDB')), {7, 0, 0xFF});
  File trailing = file;
  trailing.resize(file.size() + 300, 'x');
  for (const File& odd : {stray, trailing, first_bytes(file, file.size() - 2)}) {
    EXPECT_TRUE(decode(odd) == whole);
  }
}

TEST_F(DamagedJpeg, MissingHuffmanTablesAreTheStandardOnesWhateverCameBefore) {
  file.erase(file.begin() + static_cast<ptrdiff_t>(find_marker(file, '\xC4')),
             file.begin() + static_cast<ptrdiff_t>(find_marker(file, '\xDA')));
  decode(encode_jpeg(noise({16, 16}).view(), 30, {.optimize = true}));
  EXPECT_TRUE(decode(file) == whole);
}

TEST_F(DamagedJpeg, ScansAreLimited) {
  file = encode_jpeg(noise({8, 8}).view(), 80, {.progressive = true});
  const File last_scan(file.data() + as_text(file).rfind("\xFF\xDA"), &file.back() - 1);
  for (int i = 0; i < kMaxJpegScans; ++i) {
    file.insert(file.end() - 2, last_scan.begin(), last_scan.end());
  }
  EXPECT_TRUE(refused_with("more than 500 scans"));
}

}  // namespace
}  // namespace stoker::samples
