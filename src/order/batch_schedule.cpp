#include "order/batch_schedule.h"

#include <algorithm>
#include <array>

namespace stoker {
namespace {

// Sorts the positions from `begin` to `end` by substream, and returns the one at `row`.
int64_t position_by_substream(int64_t begin, int64_t end, int64_t row, int substreams) {
  const int64_t rounds = (end - begin) / substreams;
  // Some substreams have one more position. They start at that of `begin`, and may wrap around.
  const int64_t first_substream = begin % substreams;
  const int64_t after_longer = first_substream + (end - begin) % substreams;
  const std::array<int64_t, 4> ends = {std::max<int64_t>(after_longer - substreams, 0),
                                       first_substream, std::min<int64_t>(after_longer, substreams),
                                       substreams};
  for (int64_t part = 0, substream = 0;; substream = ends[part++]) {
    const int64_t each = rounds + (part % 2 == 0 ? 1 : 0);
    const int64_t rows = (ends[part] - substream) * each;
    if (row < rows)
      return begin + (substream + row / each - first_substream + substreams) % substreams +
             row % each * substreams;
    row -= rows;
  }
}

// The starts describe one pass. In a longer stream they repeat.
int64_t start_of_batch(const std::vector<int64_t>& starts, int64_t number) {
  const int64_t count = std::max<int64_t>(std::ssize(starts) - 1, 1);
  return number / count * starts.back() + starts[number % count];
}

}  // namespace

int64_t BatchSchedule::starts_before(int64_t position) const {
  const int64_t period = std::max<int64_t>(starts->back(), 1);
  return position / period * (std::ssize(*starts) - 1) +
         (std::ranges::lower_bound(*starts, position % period) - starts->begin());
}

int64_t BatchSchedule::batches_in(int64_t count) const {
  return (count + (drop_last ? 0 : global_batch() - 1)) / global_batch();
}

int64_t BatchSchedule::batches_before(int64_t position) const {
  if (starts) return starts_before(position) / world;
  return position / pass * batches_in(pass) + position % pass / global_batch();
}

int64_t BatchSchedule::end_of_pass(int64_t position) const {
  return position + std::min(samples - position, pass - position % pass);
}

std::optional<int64_t> BatchSchedule::batches() const {
  if (samples == kEndless) return std::nullopt;
  if (starts) return (starts_before(samples) + world - 1) / world;
  return samples / pass * batches_in(pass) + batches_in(samples % pass);
}

int64_t BatchSchedule::position_of(int64_t batch) const {
  if (starts) return start_of_batch(*starts, std::min(batch * world, starts_before(samples)));
  const int64_t in_pass = std::max<int64_t>(batches_in(pass), 1);
  return batch / in_pass * pass + batch % in_pass * global_batch();
}

bool BatchSchedule::has_batch_at(int64_t position) const {
  return position >= 0 && position <= end_of_pass(position) - (drop_last ? global_batch() : 1);
}

BatchSlice BatchSchedule::slice_at(int64_t position) const {
  if (starts) {
    const int64_t count = starts_before(samples);
    const int64_t number = starts_before(position) + rank;
    const int64_t first = start_of_batch(*starts, number % count);
    const auto rows = static_cast<int>(start_of_batch(*starts, number % count + 1) - first);
    return {number / count * samples + first, rows, number < count ? rows : 0};
  }
  const int64_t left = std::min(end_of_pass(position) - position, global_batch());
  const int64_t rows = pad_last ? batch_size : (left + world - 1) / world;
  const int64_t real_rows = std::clamp<int64_t>(left - rank * rows, 0, rows);
  return {position + rank * rows, static_cast<int>(rows), static_cast<int>(real_rows)};
}

int64_t BatchSchedule::step_at(Cursor cursor) const {
  const auto earlier = static_cast<uint64_t>(cursor.epoch) * batches().value_or(0);
  return static_cast<int64_t>(earlier + batches_before(cursor.position));
}

void BatchSchedule::look_up(const Order& order, Cursor first, std::span<int64_t> indices) const {
  int64_t position = first.position;
  for (int64_t& index : indices) {
    if (position >= samples) position %= samples;
    index = position++;
    if (substreams == 1) continue;
    const int64_t row = index % pass % global_batch();
    const int64_t begin = index - row;
    index = position_by_substream(begin, std::min(begin + global_batch(), end_of_pass(begin)), row,
                                  substreams);
  }
  order.look_up(first.epoch, indices);
}

Cursor BatchSchedule::after(Cursor cursor) const {
  const int64_t end = end_of_pass(cursor.position);
  int64_t next = std::min(cursor.position + global_batch(), end);
  if (starts)
    next = start_of_batch(*starts,
                          std::min(starts_before(cursor.position) + world, starts_before(end)));
  if (!has_batch_at(next)) next = end;
  return has_batch_at(next) ? Cursor{cursor.epoch, next} : Cursor{cursor.epoch + 1, 0};
}

}  // namespace stoker
