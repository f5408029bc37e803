#include "storage/prefetch_buffer.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace stoker {

void PrefetchBuffer::put(const void* file, Chunk chunk) {
  const std::lock_guard lock(mutex_);
  const int64_t size = chunk.size();
  keep(file, {std::move(chunk), size, ++puts_});
  while (held_ > capacity_) {
    const auto oldest = std::ranges::min_element(
        by_end_, [](const auto& a, const auto& b) { return a.second.age < b.second.age; });
    held_ -= oldest->second.chunk.size();
    wasted_ += oldest->second.chunk.size();
    by_end_.erase(oldest);
  }
}

bool PrefetchBuffer::has_become_wasteful() {
  const std::lock_guard lock(mutex_);
  return wasted_ > std::max(capacity_, taken_ / 5) && !std::exchange(has_reported_waste_, true);
}

void PrefetchBuffer::keep(const void* file, Entry entry) {
  const int64_t size = entry.chunk.size();
  if (size == 0) return;
  if (size < entry.pinned / 4) {
    entry.chunk.bytes = Tensor::copy_of(DType::uint8, {size}, entry.chunk.bytes.data);
    entry.pinned = size;
  }
  if (by_end_.try_emplace({file, entry.chunk.end()}, entry).second) held_ += size;
}

Tensor PrefetchBuffer::assemble(const void* file, int64_t begin, int64_t end, const Fetch& fetch,
                                bool removes) {
  std::vector<Chunk> parts;
  std::unique_lock lock(mutex_);
  for (int64_t at = begin; at < end; at = parts.back().end()) {
    const auto found = by_end_.upper_bound({file, at});
    if (found == by_end_.end() || found->first.first != file) break;
    const Entry entry = found->second;
    const Chunk& chunk = entry.chunk;
    if (chunk.offset >= end) break;
    parts.push_back(chunk.part(std::max(at, chunk.offset), std::min(end, chunk.end())));
    if (!removes) continue;
    taken_ += parts.back().size();
    held_ -= chunk.size();
    by_end_.erase(found);
    keep(file, {chunk.part(chunk.offset, parts.back().offset), entry.pinned, entry.age});
    keep(file, {chunk.part(parts.back().end(), chunk.end()), entry.pinned, entry.age});
  }
  lock.unlock();

  if (parts.empty()) return fetch(begin, end - begin);
  if (parts.front().holds(begin, end)) return parts.front().bytes;
  Tensor whole = Tensor::allocate(DType::uint8, {end - begin});
  int64_t filled = begin;
  const auto append = [&](const Tensor& bytes) {
    std::memcpy(whole.data + (filled - begin), bytes.data, bytes.size_in_bytes());
    filled += bytes.shape[0];
  };
  for (const Chunk& part : parts) {
    if (filled < part.offset) append(fetch(filled, part.offset - filled));
    append(part.bytes);
  }
  if (filled < end) append(fetch(filled, end - filled));
  return whole;
}

}  // namespace stoker
