#include "record/shard/shard.h"

#include <algorithm>

#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"
#include "record/format/tar_member.h"
#include "record/format/wire.h"
#include "storage/video_names.h"

namespace stoker {
namespace {

// A request for each header is slower than reading on, unless it skips as much as a video.
bool starts_with_large_video(const ShardFormat& format, ByteWindow& file) {
  constexpr int64_t kSmallestSkippedSample = 64 << 10;
  if (!format.is_tar() || file.size() < 2 * kSmallestSkippedSample) return false;
  if (!format.recognises(file.at(0, format.header_size))) return false;
  const std::optional<Piece> first = format.piece_at(file, 0);
  return first && first->end >= kSmallestSkippedSample &&
         std::ranges::any_of(first->members, names_video);
}

}  // namespace

std::optional<CacheKey> Shard::cache_key(CacheKind kind) const {
  if (file_.version.empty()) return std::nullopt;
  // One inflated copy serves every way of dividing the file into records.
  const uint64_t format = kind == CacheKind::shard_index ? hash_text(context_.format.name) : 0;
  return CacheKey{kind, hash_text(context_.storage->absolute(file_.path), format),
                  hash_text(file_.version, static_cast<uint64_t>(file_.size))};
}

// Reads give the file as it was opened, or fail. A local one is asked again, so that a change is
// reported also when its records are cached.
std::optional<uint64_t> Shard::version() const {
  if (file_.version.empty()) return std::nullopt;
  const Storage& storage = *context_.storage;
  const uint64_t now = storage.is_remote() ? 0 : storage.version_of(file_.path).value_or(0);
  return hash_text(file_.version, make_key(file_.size, now));
}

std::unique_ptr<InflatedCopy> Shard::new_copy() const {
  return std::make_unique<InflatedCopy>(context_.inflation_space, context_.storage, file_,
                                        cache_key(CacheKind::inflated_shard));
}

bool Shard::load_index() {
  const std::optional<CacheKey> key = cache_key(CacheKind::shard_index);
  const std::optional<Tensor> stored = key ? context_.cache.load(*key) : std::nullopt;
  std::optional<ShardIndex> index = stored ? ShardIndex::parse(stored->bytes()) : std::nullopt;
  if (!index) return false;
  if (index->is_compressed) {
    copy_ = new_copy();
    if (!copy_->adopt(index->size)) return false;
  }
  index_ = *std::move(index);
  return true;
}

void Shard::save_index() const {
  if (const std::optional<CacheKey> key = cache_key(CacheKind::shard_index)) {
    context_.cache.store(*key, as_file_bytes(index_.serialise()));
  }
}

PrefetchBuffer::Fetch Shard::fetcher() const {
  return [this](int64_t offset, int64_t count) {
    return context_.storage->read_range(file_, offset, count, nullptr);
  };
}

bool Shard::is_compressed() const {
  const Tensor start = fetcher()(0, std::min(context_.format.header_size, file_.size));
  return !context_.format.recognises(start.bytes()) && is_deflated(start.bytes());
}

void Shard::scan() {
  const ShardFormat& format = context_.format;
  const auto window_on = [](int64_t size, PrefetchBuffer::Fetch fetch, bool is_far) {
    return is_far ? ByteWindow(size, std::move(fetch), kLargestRequest, kLargestRequest)
                  : ByteWindow(size, std::move(fetch), 2 << 10, 256 << 10);
  };
  const bool is_remote = context_.storage->is_remote();
  ByteWindow file(file_.size, fetcher(), kBytesAroundTarHeader, kLargestRequest);
  if (!is_remote || !starts_with_large_video(format, file)) {
    file = window_on(file_.size, fetcher(), is_remote);
  }
  std::string fault;
  if (!format.recognises(file.at(0, format.header_size))) {
    const FileBytes start = file.at(0, format.header_size);
    if (const std::string_view other = foreign_compression(start); !other.empty()) {
      fail(ErrorKind::decode, "{}: this is a {} file; shards may be plain, gzip or zlib.",
           file_.path, other);
    }
    if (is_deflated(start)) {
      copy_ = new_copy();
      fault = copy_->make();
      const auto read_copy = [this](int64_t offset, int64_t count) {
        return copy_->read(offset, count, nullptr);
      };
      file = window_on(copy_->size(), read_copy, false);
    }
  }
  const ShardFormat& other = format.is_tar() ? kTfRecordFormat : kTarFormat;
  if (other.recognises(file.at(0, other.header_size))) {
    fail(ErrorKind::decode, "{}: this is a {} file; open it with stoker.{}.", file_.path,
         other.name, other.source);
  }
  index_ = scan_shard(format, file);
  index_.is_compressed = copy_ != nullptr;
  // A last record that is itself cut short already tells of the loss.
  const bool ends_badly = !index_.damage.empty() && index_.offsets.back() == index_.size &&
                          !format.piece_at(file, index_.offsets.end()[-2])->damage.empty();
  if (!ends_badly && !fault.empty()) index_.loss = fault;
}

void Shard::check_count(int64_t count) const {
  if (index_.records() <= count || !index_.damage.empty()) return;
  fail(ErrorKind::argument, "{}: it has {} records, but its count is given as {}.", file_.path,
       with_commas(index_.records()), with_commas(count));
}

void Shard::open(std::optional<int64_t> count) {
  // A stream's index has no survey, which only a source that is not streamed needs.
  if (!load_index() || (!index_.survey && !count)) {
    scan();
    save_index();
  }
  open_with(std::move(index_));
  if (!count) return;
  check_count(*count);
  if (context_.format.is_tar() && *count == index_.records()) index_.loss.clear();
  count_ = *count;
  found_ = std::min(count_, index_.records());
}

void Shard::open_with(ShardIndex index) {
  index_ = std::move(index);
  found_ = index_.records();
  count_ = found_ + (index_.loss.empty() ? 0 : 1);
}

Tensor Shard::read_bytes(Extent extent, BufferPool* buffers) {
  const int64_t count = extent.end - extent.begin;
  if (copy_) return copy_->read(extent.begin, count, buffers);
  if (is_stream_) return context_.prefetched.take(this, extent.begin, extent.end, fetcher());
  return context_.storage->read_range(file_, extent.begin, count, buffers);
}

std::vector<Chunk> Shard::fetch(int64_t first, int64_t end) {
  find_records(first, end);
  std::vector<Extent> extents;
  for (int64_t i = first; i < end && is_found(i); ++i) index_.append_extents(i, extents);
  std::erase_if(extents, [](Extent extent) { return extent.end - extent.begin > kLargestRecord; });
  std::ranges::sort(extents, [](Extent a, Extent b) { return a.begin < b.begin; });
  std::vector<Chunk> chunks;
  for (size_t i = 0; i < extents.size();) {
    Extent stretch = extents[i++];
    while (i < extents.size() && extents[i].begin == stretch.end) stretch.end = extents[i++].end;
    chunks.push_back({stretch.begin, read_bytes(stretch, nullptr)});
  }
  return chunks;
}

void Shard::parse(int64_t number, Record& record) const {
  record.is_raw = context_.is_raw;
  naming_errors([&] { return locate(number); }, [&] { context_.format.parse(record); });
}

void Shard::find_extents(int64_t record, std::vector<Extent>& extents) {
  find_records(record, record + 1);
  extents.clear();
  if (is_found(record)) return index_.append_extents(record, extents);
  if (!index_.loss.empty()) fail(ErrorKind::decode, "{}: {}", locate(record), index_.loss);
  fail(ErrorKind::decode, "{}: the shard ends after {} of its {} records.", locate(record),
       with_commas(found_ + count_ - std::min<int64_t>(found_from_, count_)), with_commas(count_));
}

std::string Shard::locate(int64_t record) const {
  std::vector<Extent> extents;
  if (is_found(record)) index_.append_extents(record, extents);
  return fmt::format("{}, {}{}", printable_address(file_.path),
                     place_of(record, extents.empty() ? index_.size : extents.front().begin),
                     copy_ ? " of the inflated data" : "");
}

}  // namespace stoker
