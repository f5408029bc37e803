#include "base/memory/streaming_copy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/memory/streaming_copy.cpp"
#include <hwy/foreach_target.h>
// These must come after foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The processor prefetches each section separately, so copying several at once is faster.
constexpr size_t kSections = 4;

void stream_bytes(std::byte* target, const std::byte* source, size_t bytes) {
  const hn::CappedTag<uint32_t, kCacheLineBytes / 4> tag;
  const size_t head = std::min((0 - reinterpret_cast<uintptr_t>(target)) % kCacheLineBytes, bytes);
  const size_t section = (bytes - head) / (kSections * kCacheLineBytes) * kCacheLineBytes;
  std::memcpy(target, source, head);
  for (size_t line = head; line < head + section; line += kCacheLineBytes) {
    for (size_t number = 0; number < kSections; ++number) {
      const auto* from = reinterpret_cast<const uint32_t*>(source + line + number * section);
      auto* to = reinterpret_cast<uint32_t*>(target + line + number * section);
      for (size_t i = 0; i < kCacheLineBytes / 4; i += hn::Lanes(tag)) {
        hn::Stream(hn::LoadU(tag, from + i), tag, to + i);
      }
    }
  }
  hwy::FlushStream();
  const size_t done = head + kSections * section;
  std::memcpy(target + done, source + done, bytes - done);
}

}  // namespace
}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(stream_bytes);

void copy_past_cache(std::byte* target, const std::byte* source, size_t bytes) {
  HWY_DYNAMIC_DISPATCH(stream_bytes)(target, source, bytes);
}

}  // namespace stoker
#endif
