#include "source/array/fetched_rows.h"

#include <algorithm>

#include "base/hash.h"
#include "base/system/thread_context.h"

namespace stoker {

Tensor BlockCache::get(const void* file, int64_t block, const std::function<Tensor()>& fetch) {
  std::unique_lock lock(mutex_);
  const auto [place, is_new] = by_key_.try_emplace({file, block});
  if (is_new) {
    place->second =
        newest_first_.emplace(newest_first_.begin(), place->first, std::make_shared<Block>());
  } else {
    newest_first_.splice(newest_first_.begin(), newest_first_, place->second);
  }
  const std::shared_ptr<Block> found = place->second->second;
  if (newest_first_.size() > kMostBlocks) {
    by_key_.erase(newest_first_.back().first);
    newest_first_.pop_back();
  }
  lock.unlock();
  const auto fetching = lock_interruptibly(found->fetching);
  if (!found->bytes) found->bytes = fetch();
  return *found->bytes;
}

FetchedRows::FetchedRows(StridedArray layout, StoragePointer storage, FileEntry file,
                         int64_t offset, std::shared_ptr<BlockCache> cache)
    : layout_(std::move(layout)),
      storage_(std::move(storage)),
      file_(std::move(file)),
      offset_(offset),
      cache_(std::move(cache)) {}

Tensor FetchedRows::rows(int64_t first, int64_t count, int64_t spacing) const {
  const int64_t row_bytes = layout_.row_bytes();
  Tensor result =
      Tensor::allocate(layout_.dtype, layout_.shape.without_leading().with_leading(count));
  // Rows that lie far apart are fetched one by one.
  const bool is_sparse = (spacing - 1) * row_bytes > BlockCache::kBlockBytes;
  const int64_t at_once = is_sparse ? 1 : count;
  for (int64_t done = 0; done < count; done += at_once) {
    StridedArray part = layout_;
    part.shape[0] = (at_once - 1) * spacing + 1;
    const Tensor stored =
        bytes(offset_ + (first + done * spacing) * row_bytes, part.rows() * row_bytes);
    part.data = stored.data;
    part.copy_rows(0, at_once, spacing, result.data + done * row_bytes);
  }
  return result;
}

Tensor FetchedRows::bytes(int64_t start, int64_t count) const {
  constexpr int64_t kBlock = BlockCache::kBlockBytes;
  if (count > kBlock || !is_remote()) return storage_->read_range(file_, start, count, nullptr);
  Tensor joined = Tensor::allocate(DType::uint8, {count});
  for (int64_t done = 0; done < count;) {
    const int64_t block = (start + done) / kBlock;
    const Tensor whole = cache_->get(this, block, [&] {
      return storage_->read_range(file_, block * kBlock,
                                  std::min(kBlock, file_.size - block * kBlock), nullptr);
    });
    const int64_t skipped = start + done - block * kBlock;
    const int64_t taken = std::min(count - done, kBlock - skipped);
    std::copy_n(whole.data + skipped, taken, joined.data + done);
    done += taken;
  }
  return joined;
}

uint64_t FetchedRows::fingerprint(uint64_t seed) const {
  return StridedArray::of(rows(0, 1)).fingerprint(hash_text(layout_.shape.to_string(), seed));
}

}  // namespace stoker
