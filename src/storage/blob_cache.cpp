#include "storage/blob_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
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

BlobCache::~BlobCache() {
  if (descriptor_ >= 0) close(descriptor_);
}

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
  if (pread(descriptor_, blob.data, blob.size_in_bytes(), entry.offset) != entry.size)
    return std::nullopt;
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
  if (size > disk_left_ || !open_file()) return;
  const int64_t offset = file_size_;
  file_size_ += size;
  disk_left_ -= size;
  lock.unlock();
  const ssize_t written = pwrite(descriptor_, blob.data, blob.size_in_bytes(), offset);
  const int error_number = written < 0 ? errno : ENOSPC;
  lock.lock();
  if (written != size) return give_up_on_disk(error_number);
  entries_[number] = {nullptr, offset, size};
}

bool BlobCache::open_file() {
  if (descriptor_ >= 0) return true;
  std::error_code ignored;  // mkostemp reports it
  std::filesystem::create_directories(cache_folder(), ignored);
  std::string path = cache_folder().empty() ? "" : cache_folder() + "/samples-XXXXXX";
  descriptor_ = mkostemp(path.data(), O_CLOEXEC);
  descriptor_ >= 0 ? static_cast<void>(unlink(path.c_str())) : give_up_on_disk(errno);
  return descriptor_ >= 0;
}

void BlobCache::give_up_on_disk(int error_number) {
  if (std::exchange(disk_left_, -1) < 0) return;
  warn(
      fmt::format("cache: no more samples go to disk, as {} cannot be written: {}. "
                  "STOKER_CACHE_DIR chooses another folder.",
                  cache_folder(), std::generic_category().message(error_number)));
}

}  // namespace stoker
