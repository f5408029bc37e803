#include "base/memory/streaming_copy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/memory/streaming_copy.cpp"
#include <hwy/foreach_target.h>
// After the targets have been set up.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The processor fetches ahead in each stretch, so several at once keep more of memory busy.
constexpr size_t kStretches = 4;

void stream_bytes(std::byte* target, const std::byte* source, size_t bytes) {
  const hn::CappedTag<uint32_t, kCacheLineBytes / 4> tag;
  const size_t head = std::min((0 - reinterpret_cast<uintptr_t>(target)) % kCacheLineBytes, bytes);
  const size_t stretch = (bytes - head) / (kStretches * kCacheLineBytes) * kCacheLineBytes;
  std::memcpy(target, source, head);
  for (size_t line = head; line < head + stretch; line += kCacheLineBytes) {
    for (size_t number = 0; number < kStretches; ++number) {
      const auto* from = reinterpret_cast<const uint32_t*>(source + line + number * stretch);
      auto* to = reinterpret_cast<uint32_t*>(target + line + number * stretch);
      for (size_t i = 0; i < kCacheLineBytes / 4; i += hn::Lanes(tag)) {
        hn::Stream(hn::LoadU(tag, from + i), tag, to + i);
      }
    }
  }
  hwy::FlushStream();
  const size_t done = head + kStretches * stretch;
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
