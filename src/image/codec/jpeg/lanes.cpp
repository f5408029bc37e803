#include "image/codec/jpeg/lanes.h"

#include <algorithm>
#include <utility>

#include "image/codec/jpeg/marker.h"

// The lanes use no vectors, but gain from the shifts and bit counts that come with AVX2.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codec/jpeg/lanes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The part of a lane that stays in registers. A set bit follows the stream's bits, so the zeros
// below it count those consumed since Lane::position was last brought up to date.
struct Cursor {
  uint64_t bits = 1;
  size_t place = 0;
};

HWY_INLINE uint32_t position_of(const Lane& lane, const Cursor& cursor) {
  return lane.position + static_cast<uint32_t>(__builtin_ctzll(cursor.bits));
}

HWY_INLINE void refill(const uint8_t* data, Lane& lane, Cursor& cursor, uint32_t position) {
  lane.position = position;
  cursor.bits = bits_at(data, position) | 1;
}

// Decodes one symbol by the rules. Like libjpeg, it ends a run that is too long at the block's end.
HWY_INLINE bool step_carefully(const HuffmanTables& tables, const uint8_t* data, Lane& lane,
                               Cursor& cursor) {
  if (cursor.place == kWindowEnd) return false;
  const uint32_t position = position_of(lane, cursor);
  const CanonicalCode::Symbol symbol = tables.code(cursor.place).decode(bits_at(data, position));
  if (symbol.length == 0) return false;
  const size_t target = std::min(cursor.place + symbol.run, cursor.place | (kBlockSize - 1));
  refill(data, lane, cursor, position + symbol.length);
  lane.coefficients[target] = static_cast<int16_t>(symbol.value);
  cursor.place = target + 1;
  return true;
}

// The one branch catches everything rare: a long code, a bad one, the end of the window, and a
// leading symbol that fills its block. The end of a block is a zero written to its last place.
HWY_INLINE bool step(const HuffmanTables& tables, const uint8_t* data, Lane& lane, Cursor& cursor) {
  const Step& step = tables.step(cursor.place, cursor.bits);
  size_t target = cursor.place + step.run;
  if (HWY_UNLIKELY((target ^ cursor.place) >= kBlockSize)) {
    return step_carefully(tables, data, lane, cursor);
  }
  const auto value = static_cast<int16_t>((cursor.bits >> step.drop) + step.bias);
  cursor.bits <<= step.length;
  target |= step.end_of_block;
  lane.coefficients[cursor.place + step.lead_run] = step.lead_value;
  lane.coefficients[target] = value;
  cursor.place = target + 1;
  return true;
}

template <size_t... kLane>
HWY_NOINLINE Lane& run_lanes(const HuffmanTables& tables, const uint8_t* data, Lane* lanes,
                             std::index_sequence<kLane...>) {
  Cursor cursors[] = {{1, lanes[kLane].place}...};
  size_t stopped = 0;
  for (;;) {
    (refill(data, lanes[kLane], cursors[kLane], position_of(lanes[kLane], cursors[kLane])), ...);
#pragma GCC unroll 4
    for (int i = 0; i < kStepsPerRefill; ++i) {
      if (!((step(tables, data, lanes[kLane], cursors[kLane]) || (stopped = kLane, false)) &&
            ...)) {
        ((lanes[kLane].position = position_of(lanes[kLane], cursors[kLane])), ...);
        ((lanes[kLane].place = static_cast<uint32_t>(cursors[kLane].place)), ...);
        return lanes[stopped];
      }
    }
  }
}

Lane& decode_lanes(const HuffmanTables& tables, const uint8_t* data, std::span<Lane> lanes) {
  return with_lane_count<kDecodingLanes>(lanes.size(), [&](auto numbers) -> Lane& {
    return run_lanes(tables, data, lanes.data(), numbers);
  });
}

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

HWY_EXPORT(decode_lanes);
HWY_EXPORT(unstuff);

Lane& decode_lanes(const HuffmanTables& tables, const uint8_t* data, std::span<Lane> lanes) {
  return HWY_DYNAMIC_DISPATCH(decode_lanes)(tables, data, lanes);
}

// Out of line, as compilers that see a small limit on the size pick a slow string instruction.
void clear_blocks(int16_t* blocks, size_t count) {
  std::memset(blocks, 0, count * kBlockSize * sizeof *blocks);
}

Unstuffed unstuff(std::span<const uint8_t> source, size_t count, uint8_t* copy,
                  std::vector<uint32_t>* stuffings, size_t first_offset) {
  return HWY_DYNAMIC_DISPATCH(unstuff)(source, count, copy, stuffings, first_offset);
}

}  // namespace stoker::jpeg
#endif
