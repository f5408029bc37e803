// How a remote shard whose count is known finds its records as they are asked for.
#include <algorithm>

#include "base/fail.h"
#include "base/system/thread_context.h"
#include "base/text.h"
#include "record/format/tar_member.h"
#include "record/shard/shard.h"
#include "stoker/warning.h"

namespace stoker {
namespace {

constexpr int64_t kSmallestRequest = 4 << 10;
constexpr int64_t kLongestTail = 32 << 20;

// The borders of the last `count` pieces of `file`, found from an arbitrary place within it. Empty
// if there are not that many sound ones.
std::vector<int64_t> borders_at_end(const ShardFormat& format, ByteWindow& file, int64_t offset,
                                    int64_t count) {
  std::vector<int64_t> ends;
  while (const std::optional<Piece> piece = format.piece_at(file, offset)) {
    // A sound piece that follows a damaged one may be only part of a sample, so it is not used.
    piece->damage.empty() ? ends.push_back(piece->end) : ends.clear();
    offset = piece->end;
  }
  if (std::ssize(ends) <= count) return {};
  return {ends.end() - count - 1, ends.end()};
}

}  // namespace

void Shard::open_as_stream(int64_t count) {
  if (load_index()) return open(count);
  if (count > file_.size) {
    fail(ErrorKind::argument, "{}: its {} bytes cannot hold {} records.", file_.path,
         with_commas(file_.size), with_commas(count));
  }
  is_stream_ = true;
  found_from_ = count_ = count;
  unfetched_.end = index_.size = file_.size;
  index_.offsets.resize(count + 1);
}

// What is left over serves the next records.
int64_t Shard::generous_size_of(int64_t records) const {
  return (records + records / 8 + 1) * (file_.size / count_ + 1);
}

void Shard::find_records(int64_t first, int64_t end) {
  if (!is_stream_ || end <= found_ || first >= found_from_) return;
  const auto lock = lock_interruptibly(walking_);
  // An epoch's last batches hand a rank the last records of shards that other ranks have read.
  const bool is_near_end = first < found_from_ && found_from_ - first < first - found_;
  if (is_near_end && !has_ended_) walk_near_end(first);
  if (first < found_from_) walk_forwards(end);
  if (!context_.prefetched.has_become_wasteful()) return;
  warn(fmt::format(
      "{}: this process is downloading records that it does not use, to find where its own start. "
      "With only their counts known, each rank needs shards of its own: add shuffle(), for "
      "evaluation too, with several shards for each rank. Shards from `stoker pack` need neither.",
      file_.path));
}

// Counts back from the end, and finds nothing where that looks unsafe.
void Shard::walk_near_end(int64_t first) {
  const int64_t missing = found_from_ - first;
  const int64_t end = found_from_ == count_ ? file_.size : index_.offsets[found_from_];
  const auto peek = [&](int64_t offset, int64_t count) {
    return context_.prefetched.peek(this, offset, offset + count, fetcher());
  };
  for (int64_t reach = generous_size_of(missing + 2); reach <= kLongestTail; reach += reach / 2) {
    const int64_t start = (end - reach) / kTarBlock * kTarBlock;
    if (start <= unfetched_.begin) return;
    if (start < unfetched_.end) {
      context_.prefetched.put(this, {start, fetcher()(start, unfetched_.end - start)});
      unfetched_.end = start;
    }
    ByteWindow file(end, peek, 0, 0);
    const std::vector<int64_t> borders = borders_at_end(context_.format, file, start, missing);
    if (borders.empty()) continue;
    // Other threads may be reading the last border, unless this is the first walk.
    std::copy_n(borders.begin(), missing + (found_from_ == count_ ? 1 : 0), &index_.offsets[first]);
    found_from_ = first;
    return;
  }
}

void Shard::walk_forwards(int64_t end) {
  end = std::min<int64_t>(end, found_from_);
  const auto fetch_up_to = [&](int64_t needed) {
    for (int64_t& from = unfetched_.begin; from < std::min(needed, unfetched_.end);) {
      const int64_t guess = index_.offsets[found_] + generous_size_of(end - found_);
      const int64_t to = std::min({std::max({guess, needed, from + kSmallestRequest}),
                                   unfetched_.end, from + kLargestRequest});
      context_.prefetched.put(this, {from, fetcher()(from, to - from)});
      from = to;
    }
  };
  const auto peek = [&](int64_t offset, int64_t count) {
    fetch_up_to(offset + count);
    return context_.prefetched.peek(this, offset, offset + count, fetcher());
  };
  ByteWindow file(file_.size, peek, 0, 0);
  while (found_ < end && !has_ended_) {
    const int64_t offset = index_.offsets[found_];
    const std::optional<Piece> piece = context_.format.piece_at(file, offset);
    has_ended_ = !piece;
    if (has_ended_) break;
    if (!piece->damage.empty() && index_.damage.empty()) {
      index_.damage = place_of(found_, offset) + ": " + piece->damage;
    }
    fetch_up_to(piece->end);
    if (found_ + 1 == found_from_) return finish_walk(file, piece->end);
    // Meeting the other walk early leaves the records in between as bad samples.
    has_ended_ = found_from_ < count_ && piece->end >= index_.offsets[found_from_];
    index_.offsets[found_ + 1] = piece->end;
    ++found_;
  }
}

// The walk has reached the last record, or those that were counted back from the end.
void Shard::finish_walk(ByteWindow& file, int64_t offset) {
  const bool is_at_end = found_from_ == count_;
  const bool agrees =
      is_at_end ? !context_.format.piece_at(file, offset) : offset == index_.offsets[found_from_];
  if (!agrees && index_.damage.empty()) {
    fail(ErrorKind::argument,
         "{}: its count is given as {}, but more records follow at offset {}.{}", file_.path,
         with_commas(count_), offset,
         context_.format.is_tar() ? " If a sample's members are not adjacent, leave counts= out."
                                  : "");
  }
  if (is_at_end) index_.offsets.back() = offset;
  found_ = count_;
  if (agrees) save_index();
}

}  // namespace stoker
