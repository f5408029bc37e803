#include "base/memory/strided.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/constant_size.h"
#include "base/hash.h"
#include "base/memory/streaming_copy.h"
#include "base/random.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr int64_t kCacheLine = kCacheLineBytes;

// Batches this large are evicted before they are used, so writing them bypasses the cache.
constexpr int64_t kStreamedBytes = 512 << 10;
constexpr int64_t kStreamedRowBytes = 64 << 10;

template <class Work>
void read_from(const StridedArray& array, const Work& work) {
  array.guard ? array.guard->read(work) : work();
}

// Copies one row, as runs of bytes that are adjacent in the array too.
class RowCopier {
 public:
  explicit RowCopier(const StridedArray& array)
      : array_(array), run_(static_cast<int64_t>(size_of(array.dtype))), axes_(array.shape.rank()) {
    while (axes_ > 1 && (array.strides[axes_ - 1] == run_ || array.shape[axes_ - 1] == 1)) {
      run_ *= array.shape[--axes_];
    }
  }

  bool is_one_run() const { return axes_ == 1; }

  std::byte* copy(const std::byte* source, std::byte* target, int axis = 1) const {
    if (axis == axes_) return static_cast<std::byte*>(std::memcpy(target, source, run_)) + run_;
    const int64_t count = array_.shape[axis];
    const int64_t stride = array_.strides[axis];
    if (axis + 1 < axes_) {
      for (int64_t i = 0; i < count; ++i) target = copy(source + i * stride, target, axis + 1);
      return target;
    }
    with_constant_size(run_, [=](auto size) {
      for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * size, source + i * stride, size);
    });
    return target + count * run_;
  }

 private:
  const StridedArray& array_;
  int64_t run_;
  int axes_;
};

void swap_bytes(DType dtype, std::byte* values, int64_t bytes) {
  const auto width = static_cast<int64_t>(size_of(dtype)) / (dtype >= DType::complex64 ? 2 : 1);
  for (int64_t i = 0; i < bytes; i += width) std::reverse(values + i, values + i + width);
}

// Prefetches rows ahead of the copy, so that their cache misses overlap.
void gather_dense_rows(const StridedArray& array, std::span<const int64_t> indices,
                       std::byte* target) {
  const int64_t bytes = array.row_bytes();
  const int64_t asked_bytes = std::min(bytes, 8 * kCacheLine);
  const size_t lead = bytes <= 2 * kCacheLine ? 32 : (bytes <= 8 * kCacheLine ? 8 : 2);
  const std::byte* data = array.data;
  const int64_t stride = array.strides[0];
  if (bytes >= kStreamedRowBytes && bytes * std::ssize(indices) > kStreamedBytes) {
    for (const int64_t index : indices) {
      copy_past_cache(std::exchange(target, target + bytes), data + index * stride, bytes);
    }
    return;
  }
  with_constant_size(bytes, [&](auto size) {
    for (size_t i = 0; i < indices.size() + lead; ++i) {
      if (i < indices.size()) {
        const std::byte* row = data + indices[i] * stride;
        for (int64_t at = 0; at < asked_bytes; at += kCacheLine) __builtin_prefetch(row + at);
        __builtin_prefetch(row + asked_bytes - 1);
      }
      if (i >= lead) {
        std::memcpy(target + (i - lead) * size, data + indices[i - lead] * stride, size);
      }
    }
  });
}

bool is_aligned_for(DType dtype, const std::byte* address) {
  return reinterpret_cast<uintptr_t>(address) % std::min<size_t>(size_of(dtype), 8) == 0;
}

}  // namespace

StridedArray StridedArray::of(const Tensor& tensor) {
  StridedArray array{tensor.dtype, tensor.shape, {}, tensor.data, false, tensor.owner};
  auto stride = static_cast<int64_t>(size_of(tensor.dtype));
  for (int axis = tensor.shape.rank() - 1; axis >= 0; --axis) {
    array.strides[axis] = stride;
    stride *= tensor.shape[axis];
  }
  return array;
}

void StridedArray::guard_as_mapped(const std::string& path) {
  if (shape.elements() == 0) return;
  const std::byte* begin = data;
  const std::byte* end = data + size_of(dtype);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    (strides[axis] < 0 ? begin : end) += (shape[axis] - 1) * strides[axis];
  }
  guard = std::make_shared<MappingGuard>(path, end, end - begin);
}

int64_t StridedArray::row_bytes() const {
  auto bytes = static_cast<int64_t>(size_of(dtype));
  for (int axis = 1; axis < shape.rank(); ++axis) bytes *= shape[axis];
  return bytes;
}

void StridedArray::gather(std::span<const int64_t> indices, std::byte* target) const {
  const int64_t bytes = row_bytes();
  if (bytes == 0) return;
  const RowCopier copier(*this);
  read_from(*this, [&] {
    if (copier.is_one_run()) return gather_dense_rows(*this, indices, target);
    std::byte* next = target;
    for (const int64_t index : indices) next = copier.copy(data + index * strides[0], next);
  });
  if (is_swapped) swap_bytes(dtype, target, bytes * std::ssize(indices));
}

void StridedArray::copy_rows(int64_t first, int64_t count, int64_t spacing,
                             std::byte* target) const {
  const int64_t bytes = row_bytes();
  if (bytes == 0 || count == 0) return;
  const RowCopier copier(*this);
  const std::byte* source = data + first * strides[0];
  read_from(*this, [&] {
    if (copier.is_one_run() && spacing * strides[0] == bytes) {
      std::memcpy(target, source, static_cast<size_t>(bytes * count));
      return;
    }
    for (int64_t i = 0; i < count; ++i) {
      copier.copy(source + i * spacing * strides[0], target + i * bytes);
    }
  });
  if (is_swapped) swap_bytes(dtype, target, bytes * count);
}

std::optional<Tensor> StridedArray::view(int64_t first, int64_t count, int64_t spacing) const {
  const std::byte* start = data + first * strides[0];
  const bool is_dense = !is_swapped && RowCopier(*this).is_one_run() &&
                        (count == 1 || spacing * strides[0] == row_bytes());
  if (!is_dense || guard || !is_aligned_for(dtype, start)) return std::nullopt;
  Tensor rows{dtype, shape, const_cast<std::byte*>(start), nullptr};
  rows.shape[0] = count;
  return rows;
}

Tensor StridedArray::row(int64_t index) const {
  if (const std::optional<Tensor> one = view(index, 1, 1)) return one->row(0);
  Tensor copy = Tensor::allocate(dtype, shape.without_leading());
  copy_rows(index, 1, 1, copy.data);
  return copy;
}

Tensor StridedArray::whole() const {
  if (const std::optional<Tensor> all = view(0, rows(), 1)) return *all;
  Tensor copy = Tensor::allocate(dtype, shape);
  copy_rows(0, rows(), 1, copy.data);
  return copy;
}

uint64_t StridedArray::fingerprint(uint64_t seed) const {
  constexpr int kProbes = 8;
  uint64_t key = hash_text(name_of(dtype), hash_text(shape.to_string(), seed));
  Rng rng(0);
  for (int probe = 0; probe < kProbes && shape.elements() > 0; ++probe) {
    const std::byte* element = data;
    for (int axis = 0; axis < shape.rank(); ++axis)
      element += rng.below(shape[axis]) * strides[axis];
    read_from(*this, [&] {
      key = hash_text({reinterpret_cast<const char*>(element), size_of(dtype)}, key);
    });
  }
  return key;
}

}  // namespace stoker
