#include "engine/gather.h"

#include <algorithm>

#include "base/memory/streaming_copy.h"
#include "image/kernel/format.h"

namespace stoker {
namespace {

// Rows pass through a buffer of about this size, which stays in the core's cache.
constexpr size_t kStagingBytes = 24 << 10;

// A larger image is quicker to split with a program, which needs no staging buffer.
constexpr size_t kLargestStagedRow = 64 << 10;

constexpr size_t kPixelsBetweenRequests = 128;
constexpr size_t kRowsPrefetched = 2;

// Each part of a later row is prefetched while that part of this one is split, so that memory and
// the processor work at the same time.
void split_in_place(const Tensor& all, std::span<const int64_t> indices, std::byte* rows) {
  const size_t width = size_of(all.dtype);
  const auto pixels = static_cast<size_t>(all.shape[1] * all.shape[2]);
  const size_t row_bytes = 3 * pixels * width;
  const auto split_rgb = format_kernels()->split_rgb;
  for (size_t i = 0; i < indices.size(); ++i, rows += row_bytes) {
    const std::byte* row = all.data + indices[i] * row_bytes;
    const std::byte* later =
        all.data + indices[std::min(i + kRowsPrefetched, indices.size() - 1)] * row_bytes;
    __builtin_prefetch(later + row_bytes - 1);
    for (size_t done = 0; done < pixels; done += kPixelsBetweenRequests) {
      const size_t count = std::min(kPixelsBetweenRequests, pixels - done);
      for (size_t at = 3 * done * width; at < 3 * (done + count) * width; at += kCacheLineBytes) {
        __builtin_prefetch(later + at, 0, 0);  // it is read once, so it need not stay cached
      }
      split_rgb(row + 3 * done * width, width, rows + done * width, pixels * width, count);
    }
  }
}

}  // namespace

bool can_gather_planes(const RowType& stored) {
  if (stored.layout == Layout::nchw) return true;
  if (stored.shape.rank() != 3) return false;
  const bool is_small = stored.shape.elements() * size_of(stored.dtype) <= kLargestStagedRow;
  return stored.shape[2] == 1 || (stored.shape[2] == 3 && is_small && size_of(stored.dtype) <= 4 &&
                                  format_kernels() != nullptr);
}

RowType planar_type(const RowType& stored) {
  return {stored.dtype, {stored.shape[2], stored.shape[0], stored.shape[1]}, Layout::nchw};
}

void gather_planes(const Source& source, size_t field, std::span<const int64_t> indices,
                   std::byte* rows) {
  const RowType type = source.row_type(field).value();
  if (type.shape[2] == 1) return source.gather(field, indices, rows);
  if (const auto all = source.view(field)) return split_in_place(*all, indices, rows);
  const size_t width = size_of(type.dtype);
  const auto pixels = static_cast<size_t>(type.shape[0] * type.shape[1]);
  const size_t row_bytes = 3 * pixels * width;
  const size_t at_once = std::max<size_t>(kStagingBytes / row_bytes, 1);
  thread_local std::vector<std::byte> staging;
  staging.resize(std::max(staging.size(), at_once * row_bytes));
  while (!indices.empty()) {
    const size_t count = std::min(at_once, indices.size());
    source.gather(field, indices.first(count), staging.data());
    for (size_t i = 0; i < count; ++i, rows += row_bytes) {
      format_kernels()->split_rgb(&staging[i * row_bytes], width, rows, pixels * width, pixels);
    }
    indices = indices.subspan(count);
  }
}

}  // namespace stoker
