#include "image/codec/jpeg/skim_lanes.h"

// The lanes use no vectors, but gain from the shifts that come with AVX2.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codec/jpeg/skim_lanes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {
namespace {

// The part of a lane that stays in registers.
struct SkimCursor {
  uint64_t bits;
  uint32_t place;
  uint32_t position;
};

// Most steps end no block, and write a position that a later one replaces.
HWY_INLINE bool skim_step(const HuffmanTables& tables, const uint8_t* data, SkimLane& lane,
                          SkimCursor& cursor) {
  const SkimMap& map = tables.skim_map();
  const auto place = static_cast<uint16_t>(cursor.place);
  const SkimStep& step = map.steps[place][cursor.bits >> (64 - kSkimBits)];
  cursor.place += map.leaps[place];
  uint32_t& block_end = lane.block_ends[cursor.place >> kSkimCountShift];
  if (const uint32_t length = step.length; HWY_LIKELY(length != 0)) {
    cursor.place += step.advance;
    cursor.bits <<= length;
    cursor.position += length;
  } else {
    const auto symbol = tables.skim_code(place).decode(bits_at(data, cursor.position));
    if (symbol.length == 0) return false;
    cursor.place += symbol.run + 1;
    cursor.position += symbol.length;
    cursor.bits = bits_at(data, cursor.position);
  }
  block_end = cursor.position;
  return true;
}

template <size_t... kLane>
HWY_NOINLINE SkimLane& skim_some(const HuffmanTables& tables, const uint8_t* data, SkimLane* lanes,
                                 std::index_sequence<kLane...>) {
  SkimCursor cursors[] = {{0, lanes[kLane].place, lanes[kLane].position}...};
  size_t stopped = 0;
  while (((cursors[kLane].place < lanes[kLane].end_place || (stopped = kLane, false)) && ...)) {
    ((cursors[kLane].bits = bits_at(data, cursors[kLane].position)), ...);
    static_assert(kStepsPerRefill == 3);
    if (!(((skim_step(tables, data, lanes[kLane], cursors[kLane]) || (stopped = kLane, false)) &&
           ...) &&
          ((skim_step(tables, data, lanes[kLane], cursors[kLane]) || (stopped = kLane, false)) &&
           ...) &&
          ((skim_step(tables, data, lanes[kLane], cursors[kLane]) || (stopped = kLane, false)) &&
           ...))) {
      break;
    }
  }
  ((lanes[kLane].place = cursors[kLane].place), ...);
  ((lanes[kLane].position = cursors[kLane].position), ...);
  return lanes[stopped];
}

SkimLane& skim_lanes(const HuffmanTables& tables, const uint8_t* data, std::span<SkimLane> lanes) {
  return with_lane_count<kSkimmingLanes>(lanes.size(), [&](auto numbers) -> SkimLane& {
    return skim_some(tables, data, lanes.data(), numbers);
  });
}

}  // namespace
}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::jpeg {

HWY_EXPORT(skim_lanes);

SkimLane& skim_lanes(const HuffmanTables& tables, const uint8_t* data, std::span<SkimLane> lanes) {
  return HWY_DYNAMIC_DISPATCH(skim_lanes)(tables, data, lanes);
}

}  // namespace stoker::jpeg
#endif
