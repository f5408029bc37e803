#include <gtest/gtest.h>

#include "base/random.h"
#include "record/format/crc32c.h"
#include "record/format/wire.h"
#include "record/shard/shard_index.h"
#include "records/tar_writer.h"
#include "storage/patterns.h"
#include "storage/prefetch_buffer.h"

namespace stoker {
namespace {

std::string random_letters(Rng& rng, int64_t count) {
  std::string letters;
  for (int64_t i = 0; i < count; ++i) letters += static_cast<char>(rng.bits());
  return letters;
}

Tensor letters_as_tensor(std::string_view letters) {
  return Tensor::copy_of(DType::uint8, {std::ssize(letters)}, letters.data());
}

TEST(Crc32c, GivesTheStandardCheckValueAndAgreesWithTheTable) {
  EXPECT_EQ(crc32c(as_file_bytes("123456789")), 0xe3069283);
  Rng rng(0);
  const std::string letters = random_letters(rng, 40'000);
  for (int i = 0; i < 100; ++i) {
    const FileBytes part = as_file_bytes(letters).subspan(i, i < 40 ? i : rng.below(39'000));
    EXPECT_EQ(crc32c(part), crc32c_by_table(part));
  }
}

TEST(ShardIndex, GroupsScatteredMembersAndRefusesAnyChangedByte) {
  const std::string archive = tar_entry("a.jpg", "1") + tar_entry("b.jpg", "2") +
                              tar_entry("a.cls", "3") + std::string(1024, '\0');
  ByteWindow file({0, letters_as_tensor(archive)});
  const std::string stored = scan_shard(kTarFormat, file).serialise();
  const ShardIndex index = ShardIndex::parse(as_file_bytes(stored)).value();
  std::vector<Extent> extents;
  index.append_extents(0, extents);
  EXPECT_EQ(index.records(), 2);
  ASSERT_EQ(extents.size(), 2);
  EXPECT_EQ(extents[1].begin, 2048);
  for (size_t i = 0; i < stored.size(); ++i) {
    std::string changed = stored;
    changed[i] ^= 1;
    EXPECT_FALSE(ShardIndex::parse(as_file_bytes(changed)));
    EXPECT_FALSE(ShardIndex::parse(as_file_bytes(stored).first(i)));
  }
}

TEST(Braces, ExpandAsInAShell) {
  using Names = std::vector<std::string>;
  EXPECT_EQ(expand_braces("{08..10}"), (Names{"08", "09", "10"}));
  EXPECT_EQ(expand_braces("{10..9}{a,}"), (Names{"10a", "10", "9a", "9"}));
  EXPECT_EQ(expand_braces("{x}{a,b{1,2}}{"), (Names{"{x}a{", "{x}b1{", "{x}b2{"}));
}

TEST(PrefetchBuffer, GivesTheFilesBytesAndFetchesOnlyWhatItLacks) {
  Rng rng(1);
  const std::string file = random_letters(rng, 1000);
  for (const int64_t capacity : {1000, 300}) {
    int64_t fetched = 0;
    const auto fetch = [&](int64_t offset, int64_t count) {
      fetched += count;
      return letters_as_tensor(file.substr(offset, count));
    };
    PrefetchBuffer prefetched(capacity);
    for (int64_t at = 0; at < 1000; at += 100) prefetched.put(&file, {at, fetch(at, 100)});
    for (int64_t i = 0; i < 25; ++i) {
      const int64_t at = i * 7 % 25 * 40;
      prefetched.peek(&file, at, at + (capacity == 1000 ? 30 : 0), fetch);
      EXPECT_EQ(as_text(prefetched.take(&file, at, at + 40, fetch).bytes()), file.substr(at, 40));
    }
    EXPECT_EQ(fetched, 2000 - capacity);
  }
}

TEST(PrefetchBuffer, TellsOnceWhenMuchOfWhatWasFetchedGoesUnread) {
  for (const int64_t read_of_each : {90, 50}) {
    PrefetchBuffer prefetched(1000);
    int told = 0;
    for (int64_t offset = 0; offset < 100'000; offset += 100) {
      prefetched.put(&prefetched, {offset, Tensor::allocate(DType::uint8, {100})});
      prefetched.take(&prefetched, offset, offset + read_of_each, nullptr);
      told += prefetched.has_become_wasteful() ? 1 : 0;
    }
    EXPECT_EQ(told, read_of_each == 50 ? 1 : 0);
  }
}

}  // namespace
}  // namespace stoker
