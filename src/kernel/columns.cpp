#include "kernel/columns.h"

#include <cstring>

namespace stoker {
namespace {

constexpr int64_t kRowsAtOnce = 4;  // share the cost of reading a column's number

}  // namespace

ColumnPicker::ColumnPicker(std::vector<int64_t> columns) : columns_(std::move(columns)) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (i == 0 || columns_[i] != columns_[i - 1] + 1) runs_.push_back({columns_[i], 0});
    ++runs_.back().count;
  }
}

template <size_t kBytes>
void ColumnPicker::pick_each(const std::byte* in, int64_t width, int64_t rows,
                             std::byte* out) const {
  const size_t in_bytes = width * kBytes;
  const size_t out_bytes = size() * kBytes;
  const std::span<const int64_t> columns = columns_;
  const auto pick_rows = [&](auto count) {
    for (; rows >= count; rows -= count, in += count * in_bytes, out += count * out_bytes) {
      std::byte* next = out;
      for (const int64_t column : columns) {
        const std::byte* source = in + column * kBytes;
#pragma GCC unroll 4
        for (int64_t row = 0; row < decltype(count)::value; ++row) {
          std::memcpy(next + row * out_bytes, source + row * in_bytes, kBytes);
        }
        next += kBytes;
      }
    }
  };
  pick_rows(std::integral_constant<int64_t, kRowsAtOnce>());
  pick_rows(std::integral_constant<int64_t, 1>());
}

// Whole blocks whatever a run's length: what one writes too many, the next run covers.
template <size_t kBytes>
void ColumnPicker::pick_runs(const std::byte* in, int64_t width, int64_t rows,
                             std::byte* out) const {
  const std::span<const Run> runs = runs_;
  for (; rows > 0; --rows, in += width * kBytes) {
    for (const Run run : runs) {
      const std::byte* source = in + run.first * kBytes;
      const size_t bytes = run.count * kBytes;
      std::memcpy(out, source, kOverrun);
      for (size_t done = kOverrun; done < bytes; done += kOverrun) {
        std::memcpy(out + done, source + done, kOverrun);
      }
      out += bytes;
    }
  }
}

template <size_t kBytes>
void ColumnPicker::pick_as(const std::byte* in, int64_t width, int64_t rows, std::byte* out,
                           bool may_overrun) const {
  if (may_overrun && columns_.size() >= 3 * runs_.size()) {
    pick_runs<kBytes>(in, width, rows, out);
  } else {
    pick_each<kBytes>(in, width, rows, out);
  }
}

void ColumnPicker::pick(const std::byte* in, int64_t width, int64_t rows, size_t element_bytes,
                        std::byte* out, bool may_overrun) const {
  if (element_bytes == 1) pick_as<1>(in, width, rows, out, may_overrun);
  if (element_bytes == 2) pick_as<2>(in, width, rows, out, may_overrun);
  if (element_bytes == 4) pick_as<4>(in, width, rows, out, may_overrun);
  if (element_bytes == 8) pick_as<8>(in, width, rows, out, may_overrun);
  if (element_bytes == 16) pick_as<16>(in, width, rows, out, may_overrun);
}

}  // namespace stoker
