#include "order/order.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "order/batch_schedule.h"
#include "order/permutation.h"

namespace stoker {
namespace {

TEST(Permutation, VisitsEverySampleOnce) {
  for (const int64_t size : {1, 2, 3, 63, 64, 65, 1000, 4097}) {
    std::vector<int64_t> indices = members_of(*shuffled(in_sequence(size), size));
    std::sort(indices.begin(), indices.end());
    EXPECT_EQ(indices, members_of(*in_sequence(size)));
  }
}

TEST(Permutation, DrawsEveryArrangementOfFourEquallyOften) {
  constexpr int kEach = 200;
  std::map<std::array<int64_t, 4>, int> counts;
  for (int key = 0; key < 24 * kEach; ++key) {
    const Permutation permutation(4, make_key(key));
    ++counts[{permutation(0), permutation(1), permutation(2), permutation(3)}];
  }
  ASSERT_EQ(counts.size(), 24);
  double chi_square = 0;
  for (const auto& entry : counts) chi_square += std::pow(entry.second - kEach, 2) / kEach;
  EXPECT_LT(chi_square, 49.7);  // the 99.9th percentile with 23 degrees of freedom
}

TEST(Permutation, LeavesNeighboursUnrelated) {
  constexpr int64_t kSize = 20'000;
  const Permutation permutation(kSize, 5);
  double distance = 0;
  for (int64_t i = 1; i < kSize; ++i) distance += std::fabs(permutation(i) - permutation(i - 1));
  EXPECT_NEAR(distance / kSize / kSize, 1.0 / 3, 0.01);
}

// Saved states hold positions, which mean nothing if a release changes the permutation.
TEST(Shuffle, NeverChanges) {
  EXPECT_EQ(members_of(*shuffled(in_sequence(10), 0)),
            (std::vector<int64_t>{8, 7, 4, 3, 2, 9, 5, 0, 1, 6}));
}

TEST(Shuffle, KeepsSeedAndEpochApart) {
  const OrderPointer first = shuffled(in_sequence(1 << 30), 0);
  const OrderPointer second = shuffled(in_sequence(1 << 30), 1);
  EXPECT_NE(first->at(1, 0), second->at(0, 0));
  EXPECT_NE(first->at(1, 0), first->at(0, 0));
}

TEST(Repeat, ShufflesEachPassAnew) {
  const OrderPointer once = shuffled(in_sequence(50), 3);
  const std::vector<int64_t> twice = members_of(*repeated(once, 2));
  ASSERT_EQ(twice.size(), 100);
  for (int64_t i = 0; i < 100; ++i) EXPECT_EQ(twice[i], once->at(i / 50, i % 50));
  EXPECT_EQ(repeated(once, kEndless)->size(), kEndless);
}

TEST(BatchSchedule, GivesRanksEqualBatchesThatCoverTheEpochOnce) {
  Rng rng(1);
  for (int trial = 0; trial < 300; ++trial) {
    BatchSchedule table{.samples = rng.integer(1, 60),
                        .batch_size = rng.integer(1, 9),
                        .world = rng.integer(1, 5),
                        .pad_last = rng.chance(0.5)};
    int64_t covered = 0;
    int64_t batches = 0;
    for (Cursor cursor; cursor.epoch == 0; cursor = table.after(cursor), ++batches) {
      table.rank = 0;
      const int rows = table.slice_at(cursor.position).rows;
      for (; table.rank < table.world; ++table.rank) {
        const BatchSlice slice = table.slice_at(cursor.position);
        ASSERT_EQ(slice.rows, table.pad_last ? table.batch_size : rows);
        ASSERT_TRUE(slice.real_rows == 0 || slice.first == covered);
        covered += slice.real_rows;
      }
    }
    EXPECT_EQ(covered, table.samples);
    EXPECT_EQ(batches, table.batches());
  }
}

}  // namespace
}  // namespace stoker
