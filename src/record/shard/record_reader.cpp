#include "record/shard/record_reader.h"

#include <algorithm>

#include "base/fail.h"
#include "base/system/thread_context.h"
#include "base/text.h"
#include "record/shard/shard_set.h"

namespace stoker {
namespace {

// Reading more at once saves next to nothing, and no longer fits the core's cache.
constexpr int64_t kLongestLocalRead = 128 << 10;

}  // namespace

const std::vector<Chunk>& SharedFetch::chunks_in(const Shard& shard,
                                                 const std::function<std::vector<Chunk>()>& fetch) {
  const auto lock = lock_interruptibly(mutex_);
  const auto [entry, is_new] = results_.try_emplace(&shard);
  Result& result = entry->second;
  if (is_new) {
    try {
      result.chunks = fetch();
    } catch (...) {
      result.error = std::current_exception();
    }
  }
  if (result.error) std::rethrow_exception(result.error);
  return result.chunks;
}

void RecordReader::expect(const ReadSpan& span) {
  span_ = span;
  row_ = run_end_ = 0;
  own_fetch_.reset();
  buffered_shard_ = nullptr;
  buffered_ = {};
  record_.clear();
}

RecordReader::Adjacent RecordReader::advance_to(int64_t index, bool is_remote) {
  const std::span<const int64_t> indices = span_.indices;
  const int64_t listed = index + span_.offset;
  while (row_ < indices.size() && indices[row_] != listed) ++row_;
  if (row_ == indices.size()) return {};
  const size_t row = row_++;
  if (row >= run_end_) {
    const int64_t longest = kLongestSharedFetch / shards_.shard_layout().sample_bytes + 1;
    const size_t limit = std::min(indices.size(), row + static_cast<size_t>(longest));
    run_end_ = row + 1;
    while (run_end_ < limit && indices[run_end_] == indices[run_end_ - 1] + 1) ++run_end_;
    own_fetch_.reset();
  }
  const auto following = static_cast<int64_t>(run_end_ - row - 1);
  std::shared_ptr<SharedFetch> fetch =
      span_.fetches.empty() ? own_fetch_ : std::move(span_.fetches[row]);
  if (!is_remote) return {.after = following};
  if (!fetch) {
    fetch = own_fetch_ = std::make_shared<SharedFetch>();
    fetch->first = listed;
    fetch->count = following + 1;
  }
  return {listed - fetch->first, fetch->first + fetch->count - listed - 1, fetch};
}

Record& RecordReader::read(int64_t index) {
  const std::pair<Shard&, int64_t> found = shards_.find(index);
  Shard& shard = found.first;
  const int64_t record = found.second;
  const Adjacent adjacent = advance_to(index, shard.is_read_remotely());
  std::span<const Chunk> fetched;
  if (adjacent.fetch) {
    fetched = adjacent.fetch->chunks_in(shard, [&] {
      return shard.fetch(std::max<int64_t>(record - adjacent.before, 0),
                         std::min(record + adjacent.after + 1, shard.size()));
    });
  }
  shard.find_extents(record, extents_);
  record_.clear();
  for (const Extent extent : extents_) {
    if (extent.end - extent.begin > kLargestRecord) {
      fail(ErrorKind::decode, "{}: it spans {} bytes; the limit is 2 GiB.", shard.locate(record),
           with_commas(extent.end - extent.begin));
    }
    const auto holder = std::ranges::find_if(
        fetched, [&](const Chunk& chunk) { return chunk.holds(extent.begin, extent.end); });
    record_.chunks.push_back(
        holder != fetched.end()
            ? holder->part(extent.begin, extent.end)
            : read_with_following(shard, record, extent, adjacent.fetch ? 0 : adjacent.after));
  }
  shard.parse(record, record_);
  return record_;
}

Chunk RecordReader::read_with_following(Shard& shard, int64_t record, Extent extent,
                                        int64_t following) {
  if (buffered_shard_ == &shard && buffered_.holds(extent.begin, extent.end)) {
    return buffered_.part(extent.begin, extent.end);
  }
  if (following > 0 && shard.index().record_ends.empty()) {
    const int64_t last = std::min(record + following + 1, shard.index().records());
    const int64_t end = std::min(shard.index().offsets[last], extent.begin + kLongestLocalRead);
    if (end - extent.begin >= 2 * (extent.end - extent.begin)) {
      try {
        buffered_ = {extent.begin, shard.read_bytes({extent.begin, end}, &buffers_)};
        buffered_shard_ = &shard;
        return buffered_.part(extent.begin, extent.end);
      } catch (const Error&) {
        // The fault may be a later record's, so this one is read alone.
      }
    }
  }
  return {extent.begin, shard.read_bytes(extent, &buffers_)};
}

}  // namespace stoker
