#include "order/timetable.h"

#include <algorithm>

namespace stoker {

std::optional<int64_t> Timetable::batches() const {
  if (samples == kEndless) return std::nullopt;
  return (samples + (drop_last ? 0 : global_batch() - 1)) / global_batch();
}

bool Timetable::has_batch_at(int64_t position) const {
  return position >= 0 && position <= samples - (drop_last ? global_batch() : 1);
}

BatchSlice Timetable::slice_at(int64_t position) const {
  const int64_t left = std::min(samples - position, global_batch());
  const int64_t rows = pad_last ? batch_size : (left + world - 1) / world;
  const int64_t real_rows = std::clamp<int64_t>(left - rank * rows, 0, rows);
  return {position + rank * rows, static_cast<int>(rows), static_cast<int>(real_rows)};
}

int64_t Timetable::step_at(Cursor cursor) const {
  const auto earlier = static_cast<uint64_t>(cursor.epoch) * batches().value_or(0);
  return static_cast<int64_t>(earlier + cursor.position / global_batch());
}

Cursor Timetable::after(Cursor cursor) const {
  const int64_t next = cursor.position + global_batch();
  return has_batch_at(next) ? Cursor{cursor.epoch, next} : Cursor{cursor.epoch + 1, 0};
}

}  // namespace stoker
