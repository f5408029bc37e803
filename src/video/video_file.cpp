#include "video/video_file.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/random.h"
#include "base/system/thread_context.h"

namespace stoker::video {
namespace {

constexpr int64_t kFirstBlockBytes = 32 << 10;
constexpr int64_t kLargestLocalBlock = 256 << 10;
constexpr int64_t kLargestRemoteBlock = 8 << 20;

CacheKey index_key(uint64_t place, uint64_t version, std::optional<int> stream) {
  return {CacheKind::video_index, make_key(place, stream.value_or(-1)),
          make_key(version, backend().version())};
}

}  // namespace

VideoFile::VideoFile(FileRange range, std::optional<int> stream)
    : range_(std::move(range)), stream_(stream) {
  const FileEntry& file = range_.file;
  if (file.version.empty()) return;
  key_ = index_key(hash_text(range_.storage->absolute(file.path), range_.offset),
                   hash_text(file.version, make_key(file.size, range_.size)), stream);
}

VideoFile::VideoFile(Tensor bytes, std::optional<int> stream)
    : range_{.size = static_cast<int64_t>(bytes.size_in_bytes())},
      bytes_(std::move(bytes)),
      stream_(stream),
      key_(index_key(hash_text(bytes_.text()), range_.size, stream)) {}

Tensor VideoFile::read(int64_t offset, int64_t count, BufferPool* buffers) const {
  if (is_in_memory()) return {DType::uint8, {count}, bytes_.data + offset, bytes_.owner};
  return range_.storage->read_range(range_.file, range_.offset + offset, count, buffers);
}

size_t BlockReader::read(int64_t offset, std::span<char> bytes) {
  return bytes_from(offset, 1).copy(bytes.data(), bytes.size());
}

std::string_view BlockReader::view(int64_t offset, int64_t count) {
  count = std::min(count, size() - offset);
  const std::string_view start = bytes_from(offset, count).substr(0, count);
  if (std::ssize(start) >= count) return start;
  joined_ = start;
  for (int64_t done; (done = std::ssize(joined_)) < count;) {
    joined_ += bytes_from(offset + done, count - done).substr(0, count - done);
  }
  return joined_;
}

std::string_view BlockReader::bytes_from(int64_t offset, int64_t wanted) {
  if (offset >= size()) return {};
  for (const Chunk* block : {&latest_, &previous_, &first_}) {
    if (block->holds(offset, offset + 1)) return block->bytes.text().substr(offset - block->offset);
  }
  check_interrupt();
  const bool goes_on = offset >= latest_.offset && offset <= latest_.end() + kFirstBlockBytes;
  const int64_t largest = file_.is_remote() ? kLargestRemoteBlock : kLargestLocalBlock;
  const int64_t length = std::clamp(goes_on ? 2 * latest_.size() : 0, kFirstBlockBytes, largest);
  Chunk block{offset, file_.read(offset, std::min(std::max(wanted, length), size() - offset))};
  previous_ = std::exchange(latest_, std::move(block));
  if (offset == 0) first_ = latest_;
  return latest_.bytes.text();
}

}  // namespace stoker::video
