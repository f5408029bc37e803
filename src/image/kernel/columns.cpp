#include "image/kernel/columns.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "base/constant_size.h"
#include "base/memory/streaming_copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/columns.cpp"
#include <hwy/foreach_target.h>
// These must come after foreach_target.h.
#include <hwy/cache_control.h>

#include "image/kernel/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

#if STOKER_HAS_VECTORS

int64_t blended_bytes() { return kVectorBytes; }

// A load from kVectorBytes - n selects the lanes from n on.
constexpr auto kLateLanes = [] {
  std::array<uint8_t, 2 * kVectorBytes> lanes{};
  for (size_t i = kVectorBytes; i < lanes.size(); ++i) lanes[i] = 0xff;
  return lanes;
}();

HWY_INLINE Bytes with_piece(Bytes vector, const uint8_t* period, ColumnPiece piece) {
  const Bytes is_late = hn::LoadU(kU8, kLateLanes.data() + kVectorBytes - piece.first_lane);
  return hn::IfThenElse(hn::MaskFromVec(is_late), hn::LoadU(kU8, period + piece.offset), vector);
}

template <int kLeastPieces, bool kBypassCache>
void blend_vectors(const ColumnBlend& job) {
  const ColumnPiece* const first = job.pieces.data();
  const ColumnPiece* const last = &job.pieces.back();
  const ColumnPiece* piece = first + job.first_piece;
  const auto* period = reinterpret_cast<const uint8_t*>(job.period);
  const int64_t period_bytes = job.period_bytes;
  auto* out = reinterpret_cast<uint32_t*>(job.out.data());
  for (const uint32_t* end = out + job.out.size() / 4; out < end; out += kFloats) {
    Bytes vector = hn::LoadU(kU8, period + piece->offset);
    for (int i = 1; i < kLeastPieces; ++i) vector = with_piece(vector, period, piece[i]);
    for (piece += kLeastPieces; HWY_UNLIKELY(piece->first_lane != 0); ++piece) {
      vector = with_piece(vector, period, *piece);
    }
    if constexpr (kBypassCache) {
      hn::Stream(hn::BitCast(kU32, vector), kU32, out);
    } else {
      hn::Store(hn::BitCast(kU32, vector), kU32, out);
    }
    if (HWY_UNLIKELY(piece == last)) {
      piece = first;
      period += period_bytes;
    }
  }
}

void blend_pieces(const ColumnBlend& job) {
  using Blend = void (*)(const ColumnBlend&);
  constexpr Blend kBlends[][2] = {{blend_vectors<1, false>, blend_vectors<1, true>},
                                  {blend_vectors<2, false>, blend_vectors<2, true>},
                                  {blend_vectors<3, false>, blend_vectors<3, true>},
                                  {blend_vectors<4, false>, blend_vectors<4, true>}};
  kBlends[job.least_pieces - 1][job.bypass_cache ? 1 : 0](job);
}

#else
int64_t blended_bytes() { return 0; }
void blend_pieces(const ColumnBlend& /*job*/) {}
#endif

}  // namespace
}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {
namespace {

HWY_EXPORT(blended_bytes);
HWY_EXPORT(blend_pieces);

// With shorter runs, a load and a store for each element are as quick.
constexpr int64_t kLeastElementsInPiece = 2;
constexpr int64_t kMostUnrolledPieces = 4;

}  // namespace

ColumnPicker::ColumnPicker(std::vector<int64_t> columns, int64_t width, size_t element_bytes)
    : columns_(std::move(columns)),
      element_bytes_(static_cast<int64_t>(element_bytes)),
      in_row_bytes_(width * element_bytes_),
      out_row_bytes_(std::ssize(columns_) * element_bytes_),
      vector_bytes_(HWY_DYNAMIC_DISPATCH(blended_bytes)()) {
  if (vector_bytes_ == 0) return;
  period_rows_ = vector_bytes_ / std::gcd(vector_bytes_, out_row_bytes_);
  if ((period_rows_ + 1) * std::max(in_row_bytes_, out_row_bytes_) <= INT32_MAX) plan_pieces();
}

void ColumnPicker::plan_pieces() {
  std::vector<ColumnPiece> needed;
  int64_t lane = 0;
  int64_t reach_before = 0;  // of the loads, outside the rows that they are for
  int64_t reach_after = 0;
  for (int64_t row = 0; row < period_rows_; ++row) {
    for (const int64_t column : columns_) {
      const int64_t in_row = column * element_bytes_ - lane;
      const auto offset = static_cast<int32_t>(row * in_row_bytes_ + in_row);
      if (lane == 0 || offset != needed.back().offset) {
        needed.push_back({offset, static_cast<int32_t>(lane)});
        reach_before = std::max(reach_before, -in_row);
        reach_after = std::max(reach_after, in_row + vector_bytes_ - in_row_bytes_);
      }
      lane = (lane + element_bytes_) % vector_bytes_;
    }
  }
  if (kLeastElementsInPiece * std::ssize(needed) > period_rows_ * std::ssize(columns_)) return;
  unsafe_head_ = (reach_before + in_row_bytes_ - 1) / in_row_bytes_ * out_row_bytes_;
  unsafe_tail_ = (reach_after + in_row_bytes_ - 1) / in_row_bytes_ * out_row_bytes_;

  // Empty pieces give most vectors the same number, which spares the kernel its branches.
  const int64_t vectors = period_rows_ * out_row_bytes_ / vector_bytes_;
  least_pieces_ = std::min((std::ssize(needed) + vectors - 1) / vectors, kMostUnrolledPieces);
  needed.push_back({0, 0});
  for (const ColumnPiece piece : needed) {
    if (piece.first_lane == 0) {
      while (!pieces_.empty() &&
             std::ssize(pieces_) < first_piece_of_vector_.back() + least_pieces_) {
        pieces_.push_back({pieces_.back().offset, static_cast<int32_t>(vector_bytes_)});
      }
      first_piece_of_vector_.push_back(static_cast<int32_t>(pieces_.size()));
    }
    pieces_.push_back(piece);
  }
}

// Positions are byte offsets in the output. Adjacent calls meet at a cache line's boundary, and
// whole lines are blended unless their loads would go outside the input.
void ColumnPicker::pick(const Rows& rows, int64_t first, int64_t end) const {
  const auto address = reinterpret_cast<uintptr_t>(rows.out);
  if (pieces_.empty() || address % (vector_bytes_ / period_rows_) != 0) {
    return copy_singly(rows, first * out_row_bytes_, end * out_row_bytes_);
  }
  const auto line_at = [&](int64_t byte) {
    return byte - static_cast<int64_t>((address + byte) % kCacheLineBytes);
  };
  const auto border = [&](int64_t row) {
    const int64_t byte = row * out_row_bytes_;
    return row == rows.count ? byte : std::max<int64_t>(line_at(byte), 0);
  };
  const int64_t from = border(first);
  const int64_t to = border(end);
  const int64_t safe_from = line_at(unsafe_head_ + int64_t{kCacheLineBytes} - 1);
  const int64_t safe_to = line_at(rows.count * out_row_bytes_ - unsafe_tail_);
  const int64_t blend_from = std::clamp(safe_from, from, to);
  const int64_t blend_to = std::clamp(safe_to, blend_from, to);
  copy_singly(rows, from, blend_from);
  if (blend_from < blend_to) blend(rows, blend_from, blend_to);
  copy_singly(rows, blend_to, to);
}

void ColumnPicker::blend(const Rows& rows, int64_t from, int64_t to) const {
  // The period starts at the nearest row that starts a vector, which may lie before the first.
  int64_t row = from / out_row_bytes_;
  while (((from - row * out_row_bytes_) & (vector_bytes_ - 1)) != 0) --row;
  const ColumnBlend job{
      .pieces = pieces_,
      .first_piece = first_piece_of_vector_[(from - row * out_row_bytes_) / vector_bytes_],
      .least_pieces = least_pieces_,
      .period = rows.in + row * in_row_bytes_,
      .period_bytes = period_rows_ * in_row_bytes_,
      .out = {rows.out + from, rows.out + to},
      .bypass_cache = rows.bypass_cache};
  HWY_DYNAMIC_DISPATCH(blend_pieces)(job);
}

void ColumnPicker::copy_singly(const Rows& rows, int64_t from, int64_t to) const {
  if (from == to) return;
  with_constant_size(element_bytes_, [&](auto size) {
    const std::byte* in = rows.in + from / out_row_bytes_ * in_row_bytes_;
    std::byte* out = rows.out + from;
    std::span<const int64_t> columns = std::span(columns_).subspan(from % out_row_bytes_ / size);
    for (size_t left = (to - from) / size; left > 0; in += in_row_bytes_, columns = columns_) {
      columns = columns.first(std::min(left, columns.size()));
      left -= columns.size();
#pragma GCC unroll 4
      for (const int64_t column : columns) {
        std::memcpy(out, in + column * size, size);
        out += size;
      }
    }
  });
}

void ColumnPicker::finish_writing() { hwy::FlushStream(); }

}  // namespace stoker
#endif
