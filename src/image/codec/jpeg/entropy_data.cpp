#include "image/codec/jpeg/entropy_data.h"

#include <algorithm>

#include "image/codec/jpeg/marker.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codec/jpeg/entropy_data.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

Unstuffed unstuff(std::span<const uint8_t> source, size_t count, uint8_t* copy,
                  std::vector<uint32_t>* stuffings, size_t first_offset) {
  const hn::CappedTag<uint8_t, kUnstuffOverreach> d;
  const size_t width = hn::Lanes(d);
  size_t read = 0;
  size_t written = 0;
  while (read < count) {
    size_t plain = 0;
    if (read + width <= source.size()) {
      const auto bytes = hn::LoadU(d, &source[read]);
      hn::StoreU(bytes, d, copy + written);
      const intptr_t found = hn::FindFirstTrue(d, hn::Eq(bytes, hn::Set(d, marker::kPrefix)));
      if (found < 0) {
        read += width;
        written += width;
        continue;
      }
      plain = found;
    } else {
      copy[written] = source[read];
      plain = source[read] == marker::kPrefix ? 0 : 1;
    }
    read += plain;
    written += plain;
    if (read >= count || source[read] != marker::kPrefix) continue;
    if (read + 1 == source.size() || source[read + 1] != marker::kStuffing) break;
    copy[written++] = marker::kPrefix;
    read += 2;
    if (stuffings != nullptr) stuffings->push_back(static_cast<uint32_t>(first_offset + written));
    if (read > count) return {read, written};
  }
  const size_t excess = read - std::min(read, count);
  return {read - excess, written - excess};
}

}  // namespace
}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::jpeg {

HWY_EXPORT(unstuff);

Unstuffed unstuff(std::span<const uint8_t> source, size_t count, uint8_t* copy,
                  std::vector<uint32_t>* stuffings, size_t first_offset) {
  return HWY_DYNAMIC_DISPATCH(unstuff)(source, count, copy, stuffings, first_offset);
}

std::optional<size_t> unstuff_scan(std::span<const uint8_t> source, size_t intervals, uint8_t* data,
                                   std::vector<uint32_t>& interval_ends,
                                   std::vector<uint32_t>* stuffings) {
  size_t size = interval_ends.empty() ? 0 : interval_ends.back();
  for (size_t i = 0, read = 0;; ++i, read += 2) {
    const Unstuffed done =
        unstuff(source.subspan(read), source.size() - read, data + size, stuffings, size);
    size += done.written;
    read += done.read;
    interval_ends.push_back(static_cast<uint32_t>(size));
    if (read + 2 > source.size()) return std::nullopt;
    if (i + 1 == intervals) return read;
    if (source[read + 1] != marker::kFirstRestart + i % marker::kRestartCycle) return std::nullopt;
  }
}

}  // namespace stoker::jpeg
#endif
