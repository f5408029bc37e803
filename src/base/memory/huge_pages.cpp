#include "base/memory/buffer_pool.h"

#include <unistd.h>

#include <cstdint>
#include <mutex>
#include <utility>

#include "base/system/system.h"

namespace stoker {
namespace {

constexpr size_t kHugePage = 2 << 20;
constexpr size_t kRegionBytes = 16 * kHugePage;  // address space; untouched pages cost no memory
constexpr size_t kSmallestShared = 128 << 10;
constexpr size_t kLargestShared = 2 * kHugePage;

// A bump allocator. Each buffer is unmapped separately, so the region owns only its unused part.
class PageRegion {
 public:
  ~PageRegion() { give_back(left_); }

  void* allocate(size_t bytes) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    bytes = (bytes + page - 1) / page * page;
    const std::lock_guard lock(mutex_);
    if (left_ < bytes) {
      give_back(left_);
      next_ = static_cast<std::byte*>(map_pages(kRegionBytes));
      left_ = kRegionBytes;
      give_back((0 - reinterpret_cast<uintptr_t>(next_)) % kHugePage);
    }
    return advance(bytes);
  }

 private:
  void* advance(size_t bytes) {
    left_ -= bytes;
    return std::exchange(next_, next_ + bytes);
  }

  void give_back(size_t bytes) {
    if (bytes > 0) unmap_pages(advance(bytes), bytes);
  }

  std::mutex mutex_;
  std::byte* next_ = nullptr;
  size_t left_ = 0;
};

}  // namespace

PageSource shared_huge_pages() {
  const auto map = [region = std::make_shared<PageRegion>()](size_t bytes) {
    return bytes >= kSmallestShared && bytes < kLargestShared ? region->allocate(bytes)
                                                              : map_pages(bytes);
  };
  return {map, &unmap_pages, 24 << 20};
}

}  // namespace stoker
