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

// The nth vector selects the lanes from n on.
alignas(kVectorBytes) constexpr auto kLateLanes = [] {
  std::array<uint8_t, (kVectorBytes + 1) * kVectorBytes> lanes{};
  for (size_t i = 0; i < lanes.size(); ++i)
    lanes[i] = i % kVectorBytes >= i / kVectorBytes ? 0xff : 0;
  return lanes;
}();

HWY_INLINE Bytes with_piece(Bytes vector, const uint8_t* period, ColumnPiece piece) {
  const Bytes is_late = hn::Load(kU8, kLateLanes.data() + piece.mask);
  return hn::IfThenElse(hn::MaskFromVec(is_late), hn::LoadU(kU8, period + piece.offset), vector);
}

// This loop is bound by its instructions and not by memory, so each test that it can skip counts.
template <int kLeastPieces, bool kHasMore, bool kBypassCache>
void blend_one_turn(ColumnBlend& job) {
  const ColumnPiece* const first = job.pieces.data();
  const ColumnPiece* const last = &job.pieces.back();
  const ColumnPiece* piece = job.piece;
  const auto* period = reinterpret_cast<const uint8_t*>(job.period);
  const int64_t period_bytes = job.period_bytes;
  auto* out = reinterpret_cast<uint32_t*>(job.out);
  job.out += HWY_MIN(job.bytes_a_turn, job.end - job.out);
  for (const auto* end = reinterpret_cast<uint32_t*>(job.out); out < end;) {
#pragma GCC unroll 4
    for (size_t done = 0; done < kCacheLineBytes; done += kVectorBytes, out += kFloats) {
      Bytes vector = hn::LoadU(kU8, period + piece->offset);
#pragma GCC unroll 3
      for (int i = 1; i < kLeastPieces; ++i) vector = with_piece(vector, period, piece[i]);
      for (piece += kLeastPieces; kHasMore && HWY_UNLIKELY(piece->mask != 0); ++piece) {
        vector = with_piece(vector, period, *piece);
      }
      if constexpr (kBypassCache) {
        hn::Stream(hn::BitCast(kU32, vector), kU32, out);
      } else {
        hn::Store(hn::BitCast(kU32, vector), kU32, out);
      }
    }
    if (HWY_UNLIKELY(piece == last)) {
      piece = first;
      period += period_bytes;
    }
  }
  job.piece = piece;
  job.period = reinterpret_cast<const std::byte*>(period);
}

// While the jobs work on one turn's share of the input, the next share is prefetched.
template <bool kBypassCache>
void blend_in_turns(std::span<ColumnBlend> jobs, std::span<const std::byte> input, size_t turns) {
  using Turn = void (*)(ColumnBlend&);
  static constexpr Turn kTurns[][2] = {
      {blend_one_turn<1, false, kBypassCache>, blend_one_turn<1, true, kBypassCache>},
      {blend_one_turn<2, false, kBypassCache>, blend_one_turn<2, true, kBypassCache>},
      {blend_one_turn<3, false, kBypassCache>, blend_one_turn<3, true, kBypassCache>},
      {blend_one_turn<4, false, kBypassCache>, blend_one_turn<4, true, kBypassCache>}};
  const size_t share = input.size() / turns;
  const size_t for_each_job = share / jobs.size() + 1;
  size_t fetched = 0;
  size_t wanted = share;
  for (size_t turn = 0; turn < turns; ++turn) {
    for (ColumnBlend& job : jobs) {
      wanted = HWY_MIN(wanted + for_each_job, input.size());
      for (; fetched < wanted; fetched += kCacheLineBytes) __builtin_prefetch(&input[fetched]);
      kTurns[job.least_pieces - 1][job.has_more_pieces ? 1 : 0](job);
    }
  }
}

void blend_pieces(std::span<ColumnBlend> jobs, std::span<const std::byte> input, size_t turns,
                  bool bypass_cache) {
  (bypass_cache ? blend_in_turns<true> : blend_in_turns<false>)(jobs, input, turns);
}

#else
int64_t blended_bytes() { return 0; }
void blend_pieces(std::span<ColumnBlend> /*jobs*/, std::span<const std::byte> /*input*/,
                  size_t /*turns*/, bool /*bypass_cache*/) {}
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

constexpr auto kLineBytes = static_cast<int64_t>(kCacheLineBytes);
constexpr int64_t kInputBytesATurn = 4096;

}  // namespace

ColumnPicker::ColumnPicker(std::vector<int64_t> columns, int64_t width, size_t element_bytes)
    : columns_(std::move(columns)),
      element_bytes_(static_cast<int64_t>(element_bytes)),
      in_row_bytes_(width * element_bytes_),
      out_row_bytes_(std::ssize(columns_) * element_bytes_),
      vector_bytes_(HWY_DYNAMIC_DISPATCH(blended_bytes)()) {
  if (vector_bytes_ == 0) return;
  period_rows_ = kLineBytes / std::gcd(kLineBytes, out_row_bytes_);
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
        needed.push_back({offset, static_cast<int32_t>(lane * vector_bytes_)});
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
    if (piece.mask == 0) {
      while (!pieces_.empty() &&
             std::ssize(pieces_) < first_piece_of_vector_.back() + least_pieces_) {
        pieces_.push_back(
            {pieces_.back().offset, static_cast<int32_t>(vector_bytes_ * vector_bytes_)});
      }
      first_piece_of_vector_.push_back(static_cast<int32_t>(pieces_.size()));
    }
    pieces_.push_back(piece);
  }
  has_more_pieces_ = first_piece_of_vector_.back() > vectors * least_pieces_;
}

// Adjacent calls meet at a cache line's boundary, and whole lines are blended unless their loads
// would go outside the input.
ColumnPicker::Stretch ColumnPicker::stretch_of(const Rows& rows, const std::byte* out,
                                               int64_t first, int64_t end) const {
  const auto address = reinterpret_cast<uintptr_t>(out);
  if (pieces_.empty() || address % (kLineBytes / period_rows_) != 0) {
    const int64_t to = end * out_row_bytes_;
    return {first * out_row_bytes_, to, to, to};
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
  const int64_t safe_from = line_at(unsafe_head_ + kLineBytes - 1);
  const int64_t safe_to = line_at(rows.count * out_row_bytes_ - unsafe_tail_);
  const int64_t blend_from = std::clamp(safe_from, from, to);
  return {from, blend_from, std::clamp(safe_to, blend_from, to), to};
}

ColumnBlend ColumnPicker::blend_for(const Rows& rows, std::byte* out, const Stretch& stretch,
                                    int64_t turns) const {
  // The period starts at the nearest row that starts a cache line, which may lie before the first.
  const int64_t from = stretch.blend_from;
  int64_t row = from / out_row_bytes_;
  while (((from - row * out_row_bytes_) & (kLineBytes - 1)) != 0) --row;
  return {
      .pieces = pieces_,
      .piece = &pieces_[first_piece_of_vector_[(from - row * out_row_bytes_) / vector_bytes_]],
      .least_pieces = least_pieces_,
      .has_more_pieces = has_more_pieces_,
      .period = rows.in + row * in_row_bytes_,
      .period_bytes = period_rows_ * in_row_bytes_,
      .out = out + from,
      .end = out + stretch.blend_to,
      .bytes_a_turn = ((stretch.blend_to - from) / kLineBytes + turns - 1) / turns * kLineBytes};
}

void ColumnPicker::pick(const Rows& rows, std::span<const Output> outputs, int64_t first,
                        int64_t end) {
  const int64_t row_bytes = outputs.front().picker->in_row_bytes_;
  const std::span input(rows.in + first * row_bytes, rows.in + end * row_bytes);
  const int64_t turns = std::ssize(input) / kInputBytesATurn + 1;
  std::array<Stretch, kMostOutputs> stretches;
  std::array<ColumnBlend, kMostOutputs> blends;
  size_t blend_count = 0;
  int64_t blended_row_bytes = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto [picker, out] = outputs[i];
    const Stretch& stretch = stretches[i] = picker->stretch_of(rows, out, first, end);
    if (stretch.blend_from == stretch.blend_to) continue;
    blends[blend_count++] = picker->blend_for(rows, out, stretch, turns);
    blended_row_bytes += picker->out_row_bytes_;
    // The lines at the ends are written last, when they have arrived.
    if (stretch.from < stretch.blend_from) __builtin_prefetch(out + stretch.blend_from - 1, 1);
    if (stretch.blend_to < stretch.to) {
      __builtin_prefetch(out + stretch.blend_to, 1);
      __builtin_prefetch(out + stretch.to - 1, 1);
    }
  }
  if (blend_count > 0) {
    // Fetching whole rows for a few of their columns would be a waste.
    const bool uses_most = 2 * blended_row_bytes >= row_bytes;
    HWY_DYNAMIC_DISPATCH(blend_pieces)
    (std::span(blends).first(blend_count), input.first(uses_most ? input.size() : 0), turns,
     rows.bypass_cache);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto [picker, out] = outputs[i];
    picker->copy_singly(rows.in, out, stretches[i].from, stretches[i].blend_from);
    picker->copy_singly(rows.in, out, stretches[i].blend_to, stretches[i].to);
  }
}

void ColumnPicker::copy_singly(const std::byte* input, std::byte* output, int64_t from,
                               int64_t to) const {
  if (from == to) return;
  with_constant_size(element_bytes_, [&](auto size) {
    const std::byte* in = input + from / out_row_bytes_ * in_row_bytes_;
    std::byte* out = output + from;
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
