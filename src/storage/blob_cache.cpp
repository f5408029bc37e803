#include "storage/blob_cache.h"

#include <utility>

#include "base/fail.h"
#include "base/system/system.h"
#include "stoker/warning.h"
#include "storage/cache_folder.h"

namespace stoker {
namespace {

constexpr int64_t kEntryOverhead = 192;  // the table's node, and the allocator's own

}  // namespace

BlobCache::BlobCache(int64_t memory_budget, int64_t disk_budget)
    : process_(process_generation()), memory_left_(memory_budget), disk_left_(disk_budget) {}

std::optional<Tensor> BlobCache::find(int64_t number, BufferPool& buffers) {
  if (process_ != process_generation()) return std::nullopt;
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(number);
  if (found == entries_.end()) return std::nullopt;
  const Entry entry = found->second;
  lock.unlock();
  if (entry.memory) {
    return Tensor{
        DType::uint8, {entry.size}, static_cast<std::byte*>(entry.memory.get()), entry.memory};
  }
  Tensor blob = buffers.lease_bytes(entry.size);
  try {
    file_->read(entry.offset, {blob.as<uint8_t>(), blob.size_in_bytes()});
  } catch (const Error&) {
    return std::nullopt;
  }
  return blob;
}

bool BlobCache::has_room_for(int64_t bytes) {
  if (process_ != process_generation()) return false;
  const std::lock_guard lock(mutex_);
  return bytes + kEntryOverhead <= memory_left_ || bytes <= disk_left_;
}

void BlobCache::keep(int64_t number, const Tensor& blob) {
  const int64_t size = blob.shape[0];
  std::unique_lock lock(mutex_);
  if (entries_.contains(number)) return;
  if (size + kEntryOverhead <= memory_left_) {
    memory_left_ -= size + kEntryOverhead;
    entries_[number] = {{blob.owner, blob.data}, 0, size};
    return;
  }
  if (size > disk_left_) return;
  disk_left_ -= size;
  try {
    if (!file_) file_.emplace(cache_folder(), false);
    lock.unlock();
    const int64_t offset = file_->append(blob.bytes());
    lock.lock();
    entries_[number] = {nullptr, offset, size};
  } catch (const Error& error) {
    if (!lock) lock.lock();
    if (std::exchange(disk_left_, -1) < 0) return;
    warn(fmt::format(
        "cache: no more samples go to disk. {} STOKER_CACHE_DIR chooses another folder.",
        error.what()));
  }
}

}  // namespace stoker
