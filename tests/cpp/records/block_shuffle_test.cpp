#include "order/block_shuffle.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/random.h"
#include "engine/read_plan.h"

namespace stoker {
namespace {

std::vector<int64_t> epoch_by_ranks(const Order& order, BatchSchedule table, int64_t epoch) {
  std::vector<int64_t> all;
  for (int64_t position = 0; table.has_batch_at(position); position += table.global_batch()) {
    for (table.rank = 0; table.rank < table.world; ++table.rank) {
      const BatchSlice slice = table.slice_at(position);
      std::vector<int64_t> rows(slice.real_rows);
      table.look_up(order, {epoch, slice.first}, rows);
      all.insert(all.end(), rows.begin(), rows.end());
    }
  }
  return all;
}

TEST(BlockShuffle, GivesEachSampleOnceAndTheSameGlobalBatchesAtAnyWorldSize) {
  Rng rng(0);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<int64_t> ends(rng.integer(1, 9));
    int64_t count = 1;
    for (int64_t& end : ends) end = count += rng.below(40);
    std::vector<int64_t> kept = {0};
    for (int64_t i = 1; i < count; ++i) {
      if (trial % 3 > 0 || rng.chance(0.5)) kept.push_back(i);
    }
    const int substreams = rng.integer(1, 20);
    const OrderPointer order =
        trial % 2 == 0 ? block_shuffled(listed_order(kept), trial, substreams, rng.integer(1, 30))
                       : shard_shuffled(listed_order(kept), trial, substreams, ends);
    const int batch = rng.integer(1, 9);
    const BatchSchedule three{
        .samples = order->size(), .batch_size = batch, .world = 3, .substreams = substreams};
    const BatchSchedule one{
        .samples = order->size(), .batch_size = 3 * batch, .substreams = substreams};
    std::vector<int64_t> seen = epoch_by_ranks(*order, three, trial);
    ASSERT_EQ(seen, epoch_by_ranks(*order, one, trial));
    std::sort(seen.begin(), seen.end());
    ASSERT_EQ(seen, kept);
  }
}

TEST(BlockShuffle, EpochsDiffer) {
  const BatchSchedule table{.samples = 400, .batch_size = 8, .substreams = 2};
  for (const OrderPointer& order :
       {block_shuffled(in_sequence(400), 0, 2, 10),
        shard_shuffled(in_sequence(400), 0, 2, {50, 90, 200, 290, 400})}) {
    EXPECT_NE(epoch_by_ranks(*order, table, 0), epoch_by_ranks(*order, table, 1));
  }
}

TEST(ReadPlan, JoinsExactlyTheSamplesThatThisRankReadsWithinItsBudget) {
  const OrderPointer order = block_shuffled(in_sequence(20'000), 0, 8, 50);
  const BatchSchedule table{
      .samples = 20'000, .batch_size = 16, .rank = 1, .world = 4, .substreams = 8};
  ReadPlan plan(*order, table, 1000, 400'000);
  std::map<std::shared_ptr<SharedFetch>, std::pair<int64_t, int64_t>> left;  // next and last
  int64_t fetched_ahead = 0;
  for (Cursor cursor; cursor.epoch == 0; cursor = table.after(cursor)) {
    const auto rows = plan.fetches_for(cursor);
    std::vector<int64_t> indices(rows.size());
    table.look_up(*order, {0, table.slice_at(cursor.position).first}, indices);
    for (size_t i = 0; i < rows.size(); ++i) {
      const int64_t last = rows[i]->first + rows[i]->count - 1;
      const auto [entry, is_new] = left.try_emplace(rows[i], rows[i]->first, last);
      ASSERT_EQ(entry->second.first++, indices[i]);
      ASSERT_EQ(entry->second.second, last);
      fetched_ahead += (is_new ? rows[i]->count : 0) - 1;
      ASSERT_LE(fetched_ahead, 400);
    }
  }
  EXPECT_EQ(fetched_ahead, 0);
  EXPECT_LT(left.size(), 5000 / 30);
}

}  // namespace
}  // namespace stoker
