#include "record/shard/inflated_copy.h"

#define ZLIB_CONST
#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/fail.h"
#include "base/system/system.h"
#include "base/system/thread_context.h"
#include "base/text.h"
#include "stoker/warning.h"
#include "storage/byte_window.h"
#include "storage/file.h"
#include "storage/open_files.h"

namespace stoker {
namespace {

constexpr int64_t kCompressedStep = 4 << 20;

// A copy is too large to checksum at each start. Instead it gets this time of modification when it
// is finished, so that any later write to it shows. It ends with the version of its original.
constexpr int64_t kSealSeconds = 1'500'000'000;
using VersionStamp = std::array<uint8_t, sizeof(uint64_t)>;

bool is_gzip(FileBytes start) { return holds_at(start, 0, "\x1f\x8b\x08"); }

std::optional<std::string> inflate_file(ByteWindow& packed,
                                        const std::function<bool(FileBytes)>& write) {
  z_stream stream{};
  constexpr int kGzipOrZlib = 32 + MAX_WBITS;
  if (inflateInit2(&stream, kGzipOrZlib) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> release(&stream, &inflateEnd);
  std::vector<uint8_t> buffer(512 << 10);
  for (int64_t used = 0;;) {
    check_interrupt();
    if (stream.avail_in == 0) {
      const FileBytes more = packed.at(used, kCompressedStep);
      stream.next_in = more.data();
      stream.avail_in = static_cast<uInt>(more.size());
      used += std::ssize(more);
    }
    stream.next_out = buffer.data();
    stream.avail_out = static_cast<uInt>(buffer.size());
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (!write({buffer.data(), buffer.size() - stream.avail_out})) return std::nullopt;
    if (status == Z_OK) continue;
    if (status == Z_BUF_ERROR) return "the compressed file is cut short.";
    if (status != Z_STREAM_END) {
      return fmt::format("the compressed data is damaged ({}).",
                         stream.msg != nullptr ? stream.msg : "no reason given");
    }
    // Files joined with `cat`, and those of pigz and bgzip, have several members.
    const int64_t end = used - stream.avail_in;
    if (!is_deflated(packed.at(end, 3))) return "";
    const FileBytes rest = packed.at(end, used - end);
    stream.next_in = rest.data();
    inflateReset(&stream);
  }
}

}  // namespace

bool is_deflated(FileBytes start) {
  const bool is_zlib = start.size() >= 2 && (start[0] & 0x8f) == Z_DEFLATED &&
                       (start[1] & 0x20) == 0 && big16(start.data()) % 31 == 0;
  return is_zlib || is_gzip(start);
}

std::string_view foreign_compression(FileBytes start) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kSignatures = {
      {{"BZh", "bzip2"},
       {"\xfd"
        "7zXZ",
        "xz"},
       {"\x28\xb5\x2f\xfd", "Zstandard"},
       {"\x04\x22\x4d\x18", "LZ4"},
       {"PK\x03\x04", "zip"}}};
  for (const auto& [signature, name] : kSignatures) {
    if (holds_at(start, 0, signature)) return name;
  }
  return {};
}

bool InflationSpace::claim(int64_t bytes) {
  std::unique_lock lock(mutex_);
  if (is_full_) return false;
  if (!limit_) limit_ = cache_.limit();
  // The rest is left for indexes.
  is_full_ = (claimed_ += bytes) > *limit_ - *limit_ / 8;
  if (!is_full_) return true;
  lock.unlock();
  warn(
      fmt::format("the inflated shards do not all fit in the cache's limit of {} bytes, so each "
                  "process inflates "
                  "the rest into a temporary file. Raise STOKER_CACHE_LIMIT to keep them.",
                  with_commas(*limit_)));
  return false;
}

std::shared_ptr<NamelessFile> InflationSpace::temporary_file() {
  const std::lock_guard lock(mutex_);
  // A forked child would append at the same offsets as its parent.
  if (!temporary_ || temporary_generation_ != process_generation()) {
    temporary_ = std::make_shared<NamelessFile>(cache_.folder());
    temporary_generation_ = process_generation();
  }
  return temporary_;
}

InflatedCopy::InflatedCopy(InflationSpace& space, StoragePointer storage, FileEntry original,
                           std::optional<CacheKey> key)
    : space_(space),
      storage_(std::move(storage)),
      original_(std::move(original)),
      key_(space.cache().is_off() ? std::nullopt : key) {}

InflatedCopy::~InflatedCopy() { close_files_of(this); }

FilePointer InflatedCopy::open_cached() const {
  const std::string path = space_.cache().path_of(*key_);
  auto file = std::make_shared<File>(path);
  VersionStamp stamp{};
  file->read(size_, stamp);
  if (std::bit_cast<uint64_t>(stamp) != key_->version ||
      !file->still_has(size_ + std::ssize(stamp), in_nanoseconds({kSealSeconds, 0}))) {
    fail(ErrorKind::read, "{}: the copy is damaged, or is of another version.", path);
  }
  mark_as_used(path);
  return file;
}

bool InflatedCopy::adopt(int64_t size) {
  if (!key_) return false;
  size_ = size;
  try {
    open_cached();
  } catch (const Error&) {
    return false;
  }
  space_.count_as_claimed(size);
  return true;
}

std::optional<std::string> InflatedCopy::inflate_with(
    const std::function<bool(FileBytes)>& write) const {
  const auto fetch = [&](int64_t offset, int64_t count) {
    return storage_->read_range(original_, offset, count, nullptr);
  };
  ByteWindow packed(original_.size, fetch, 0, 0);
  return inflate_file(packed, write);
}

std::string InflatedCopy::make() {
  if (std::optional<std::string> fault = make_in_cache()) return *fault;
  std::string fault = make_temporary();
  size_ = stretches_.back().end;
  return fault;
}

std::optional<std::string> InflatedCopy::make_in_cache() {
  if (!key_ || !space_.claim(0)) return std::nullopt;
  std::optional<DraftFile> draft;
  try {
    draft.emplace(space_.cache().path_of(*key_));
  } catch (const Error&) {
    return std::nullopt;
  }
  std::optional<std::string> fault = inflate_with([&](FileBytes bytes) {
    const bool fits = space_.claim(std::ssize(bytes));
    if (fits) draft->append(bytes);
    return fits;
  });
  if (!fault) return std::nullopt;
  size_ = draft->size();
  draft->append(std::bit_cast<VersionStamp>(key_->version));
  const std::array<timespec, 2> times = {{{0, UTIME_NOW}, {kSealSeconds, 0}}};
  futimens(draft->descriptor(), times.data());
  try {
    return space_.cache().publish(*draft) ? fault : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // Someone has cleared the cache meanwhile.
  }
}

std::string InflatedCopy::make_temporary() {
  temporary_ = space_.temporary_file();
  stretches_.clear();
  int64_t end = 0;
  const std::optional<std::string> fault = inflate_with([&](FileBytes bytes) {
    end += std::ssize(bytes);
    stretches_.push_back({end, temporary_->append(bytes)});
    return true;
  });
  is_temporary_ = true;
  return fault.value_or("");
}

Tensor InflatedCopy::read_temporary(int64_t offset, int64_t count, BufferPool* buffers) const {
  Tensor bytes =
      buffers != nullptr ? buffers->lease_bytes(count) : Tensor::allocate(DType::uint8, {count});
  auto stretch = std::ranges::partition_point(
      stretches_, [&](const Stretch& each) { return each.end <= offset; });
  for (int64_t at = offset; at < offset + count; ++stretch) {
    if (stretch == stretches_.end()) {
      fail(ErrorKind::read, "{}: the inflated data ends before byte {}.", original_.path,
           with_commas(at + 1));
    }
    const int64_t begin = stretch == stretches_.begin() ? 0 : std::prev(stretch)->end;
    const int64_t end = std::min(stretch->end, offset + count);
    temporary_->read(stretch->stored_at + (at - begin),
                     {bytes.as<uint8_t>() + (at - offset), static_cast<size_t>(end - at)});
    at = end;
  }
  return bytes;
}

Tensor InflatedCopy::read(int64_t offset, int64_t count, BufferPool* buffers) {
  if (is_temporary_) return read_temporary(offset, count, buffers);
  try {
    return keep_open(this, {}, [&] { return open_cached(); })->read(offset, count, buffers);
  } catch (const Error&) {
    // The new copy stays out of the cache, or two sources could evict each other's for ever.
    const auto lock = lock_interruptibly(mutex_);
    if (!is_temporary_) make_temporary();
  }
  return read_temporary(offset, count, buffers);
}

}  // namespace stoker
