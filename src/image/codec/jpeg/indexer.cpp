#include "image/codec/jpeg/indexer.h"

#include <algorithm>
#include <utility>

#include "image/codec/jpeg/entropy_data.h"
#include "image/codec/jpeg/marker.h"

namespace stoker::jpeg {
namespace {

constexpr size_t kShortestPiece = 512;      // bytes
constexpr size_t kLongestPiece = 32 << 10;  // more pieces even out the streams' work
constexpr uint32_t kOverlapBits = 1024;     // usually enough to resynchronise

constexpr size_t kFirstPiece[] = {0};

constexpr size_t kOffsetsAtOnce = 4;

enum class Progress : uint8_t { running, finished, failed };

// Runs tasks 0 to `task_count` - 1 on the streams, and returns whether all succeeded.
// `start(task, stream)` starts one, and `resume(task, stream)` is called when its stream stops.
template <class Start, class Resume>
bool run_skims(const HuffmanTables& tables, SkimStreams& streams, size_t task_count, Start start,
               Resume resume) {
  size_t tasks[kStreamCount];
  for (size_t stream = 0; stream < kStreamCount; ++stream) {
    streams.make_idle(stream);
    streams.take_ends(stream);
  }
  StreamSet busy = 0;
  bool is_valid = true;
  for (size_t next_task = 0; is_valid;) {
    for (size_t idle = std::countr_one(busy); idle < kStreamCount && next_task < task_count;
         idle = std::countr_one(busy)) {
      start(tasks[idle] = next_task++, idle);
      busy |= StreamSet{1} << idle;
    }
    if (busy == 0) break;
    for_each_stream(skim_streams(tables, streams, busy), [&](size_t stream) {
      const Progress progress = resume(tasks[stream], stream);
      is_valid &= progress != Progress::failed;
      if (progress == Progress::running) return;
      streams.make_idle(stream);
      busy &= ~(StreamSet{1} << stream);
    });
  }
  return is_valid;
}

// Counts the rising `offsets` up to `limit`, of which `count` are known to be. There are seldom
// many more, so testing several at a time spares a branch that cannot be predicted.
size_t count_up_to(uint32_t limit, const uint32_t* offsets, size_t count) {
  for (size_t more = kOffsetsAtOnce; more == kOffsetsAtOnce; count += more) {
    more = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < kOffsetsAtOnce; ++i) more += offsets[count + i] <= limit ? 1 : 0;
  }
  return count;
}

}  // namespace

std::optional<SeekIndex> Indexer::build(std::span<const uint8_t> file, const Header& header,
                                        HuffmanTables& tables) {
  header_ = &header;
  tables_ = &tables;
  block_count_ = static_cast<size_t>(header.mcu_count()) * header.mcu_blocks();
  if (!copy_scan(file)) return std::nullopt;
  // A block takes at least two bits. This keeps a false size in the header from costing memory.
  if (block_count_ > size_t{4} * interval_ends_.back()) return std::nullopt;
  tables.prepare_skimming(interval_ends_.back());
  streams_.data = data_.data();
  streams_.data_bits = 8 * interval_ends_.back();
  if (pieces_.empty()) pieces_.resize(1);
  if (!(interval_ends_.size() > 1 ? skim_intervals() : skim_pieces())) return std::nullopt;
  if (dc_differences_.size() < block_count_) dc_differences_.resize(block_count_);
  read_dc_differences(header, tables, data(), {pieces_[0].boundaries.data(), block_count_},
                      dc_differences_.data());
  return collect_points(file.size());
}

SeekPoint Indexer::point_at(const SeekIndex& index, int row, int column) const {
  const Header& header = *header_;
  const int lead_in = column % index.segment_mcus;
  SeekPoint point =
      index
          .points[row * segments_per_row(header, index.segment_mcus) + column / index.segment_mcus];
  const size_t first_mcu = row * header.mcu_columns + column - lead_in;
  point.set_bit_offset(
      pieces_[0].boundaries[predict(first_mcu * header.mcu_blocks(), lead_in, point)]);
  return point;
}

// Advances the predictors of `state` over `mcus` MCUs from a `block` on. Returns the next block.
inline size_t Indexer::predict(size_t block, int mcus, SeekPoint& state) const {
  const int luma_blocks = header_->luma_blocks();
  const bool has_chroma = header_->component_count > 1;
  uint32_t luma = state.dc[0], blue = state.dc[1], red = state.dc[2];
  for (int mcu = 0; mcu < mcus; ++mcu) {
    luma += dc_differences_[block++];
    for (int i = 1; i < luma_blocks; ++i) luma += dc_differences_[block++];
    if (has_chroma) {
      blue += dc_differences_[block++];
      red += dc_differences_[block++];
    }
  }
  state.dc[0] = static_cast<int16_t>(luma);
  state.dc[1] = static_cast<int16_t>(blue);
  state.dc[2] = static_cast<int16_t>(red);
  return block;
}

void Indexer::release_if_large() {
  const size_t boundaries = pieces_.empty() ? 0 : pieces_[0].boundaries.capacity();
  if (data_.size() + boundaries * sizeof(uint32_t) > size_t{32} << 20) *this = {};
}

bool Indexer::copy_scan(std::span<const uint8_t> file) {
  const int interval = header_->restart_interval;
  const size_t interval_count = interval == 0 ? 1 : (header_->mcu_count() - 1) / interval + 1;
  std::span<const uint8_t> rest = file.subspan(header_->scan_start);
  if (data_.size() < rest.size() + kStreamOverreach) data_.resize(rest.size() + kStreamOverreach);
  stuffings_.clear();
  interval_ends_.clear();
  const std::optional<size_t> read =
      unstuff_scan(rest, interval_count, data_.data(), interval_ends_, &stuffings_);
  if (!read) return false;
  stuffings_.insert(stuffings_.end(), kOffsetsAtOnce, UINT32_MAX);
  scan_end_ = static_cast<uint32_t>(header_->scan_start + *read);
  return file[scan_end_ + 1] == marker::kEndOfImage;
}

bool Indexer::skim_intervals() {
  const size_t interval_blocks = size_t{1} * header_->restart_interval * header_->mcu_blocks();
  std::vector<uint32_t>& boundaries = pieces_[0].boundaries;
  boundaries.resize(1 + block_count_);
  boundaries[0] = 0;
  size_t next_blocks[kStreamCount];
  const auto start = [&](size_t task, size_t stream) {
    streams_.start(stream, task == 0 ? 0 : 8 * interval_ends_[task - 1], 8 * interval_ends_[task],
                   0);
    next_blocks[stream] = task * interval_blocks;
  };
  const auto resume = [&](size_t task, size_t stream) {
    const size_t end_block = std::min(block_count_, (task + 1) * interval_blocks);
    const uint32_t end = 8 * interval_ends_[task];
    const bool goes_on = streams_.is_full(stream);
    const std::span<const uint32_t> ends = streams_.take_ends(stream);
    size_t& next = next_blocks[stream];
    const size_t count = std::min(ends.size(), end_block - next);
    std::copy_n(ends.begin(), count, boundaries.data() + 1 + next);
    next += count;
    if (next < end_block) return goes_on ? Progress::running : Progress::failed;
    if (boundaries[next] > end) return Progress::failed;
    if (next == block_count_) return Progress::finished;
    // The next block starts after the padding.
    return end - std::exchange(boundaries[next], end) < 8 ? Progress::finished : Progress::failed;
  };
  return run_skims(*tables_, streams_, interval_ends_.size(), start, resume);
}

bool Indexer::skim_pieces() {
  const size_t bytes = interval_ends_.back();
  const auto end = static_cast<uint32_t>(8 * bytes);
  const size_t count = std::clamp<size_t>(
      bytes / kShortestPiece, 1, kStreamCount * (bytes / (kStreamCount * kLongestPiece) + 1));
  if (pieces_.size() < count) pieces_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    pieces_[i].boundaries.assign(1, static_cast<uint32_t>(bytes * i / count * 8));
    pieces_[i].stop = std::min(end, static_cast<uint32_t>(end * (i + 1) / count) + kOverlapBits);
    pieces_[i].bad_codes.clear();
  }
  blocks_left_ = 4 * block_count_ + count * 8 * kOverlapBits;
  unfinished_.clear();
  for (size_t i = 0; i < count; ++i) unfinished_.push_back(i);
  if (!skim(unfinished_)) return false;
  // Those that have not met the next piece go on together, which is quicker than one by one.
  for (uint32_t further = kOverlapBits; further <= 4 * kOverlapBits; further *= 2) {
    std::erase_if(unfinished_,
                  [&](size_t i) { return i + 1 == count || meeting(pieces_[i], pieces_[i + 1]); });
    for (const size_t i : unfinished_) pieces_[i].stop += std::min(further, end - pieces_[i].stop);
    if (!skim(unfinished_)) return false;
  }

  const Piece& whole = pieces_[0];
  for (size_t i = 1; i < count; ++i) {
    if (!join(pieces_[i])) return false;
  }
  return whole.boundaries.size() > block_count_ && whole.boundaries[block_count_] <= end &&
         (whole.bad_codes.empty() || whole.bad_codes.front() >= block_count_);
}

// Skims each piece from its last boundary to its `stop`.
bool Indexer::skim(std::span<const size_t> pieces) {
  const auto start = [&](size_t task, size_t stream) {
    const Piece& piece = pieces_[pieces[task]];
    streams_.start(stream, piece.boundaries.back(), piece.stop,
                   (piece.boundaries.size() - 1) % header_->mcu_blocks());
  };
  const auto resume = [&](size_t task, size_t stream) {
    Piece& piece = pieces_[pieces[task]];
    const bool is_full = streams_.is_full(stream);
    const std::span<const uint32_t> ends = streams_.take_ends(stream);
    if (blocks_left_ <= ends.size()) return Progress::failed;
    blocks_left_ -= ends.size() + 1;
    piece.boundaries.insert(piece.boundaries.end(), ends.begin(), ends.end());
    if (streams_.has_finished(stream)) return Progress::finished;
    if (is_full) return Progress::running;
    // An invalid code means a wrong guess, or damage. A new block starts one bit later.
    piece.bad_codes.push_back(static_cast<uint32_t>(piece.boundaries.size() - 1));
    piece.boundaries.push_back(streams_.position[stream] + 1);
    start(task, stream);
    return Progress::running;
  };
  return run_skims(*tables_, streams_, pieces.size(), start, resume);
}

// Finds the first MCU that both pieces start at the same bit.
std::optional<Indexer::Meeting> Indexer::meeting(const Piece& piece, const Piece& next) const {
  const size_t stride = header_->mcu_blocks();
  size_t ours =
      std::ranges::lower_bound(piece.boundaries, next.boundaries[0]) - piece.boundaries.begin();
  ours -= ours % stride;
  for (size_t theirs = 0; ours < piece.boundaries.size() && theirs < next.boundaries.size();) {
    if (piece.boundaries[ours] == next.boundaries[theirs]) return Meeting{ours, theirs};
    (piece.boundaries[ours] < next.boundaries[theirs] ? ours : theirs) += stride;
  }
  return std::nullopt;
}

// Appends the blocks of `next` to the first piece from where they meet, and skims that further if
// needed. If they never meet, it has covered `next` itself.
bool Indexer::join(const Piece& next) {
  Piece& whole = pieces_[0];
  std::optional<Meeting> met;
  for (uint32_t further = kOverlapBits; !(met = meeting(whole, next)); further *= 2) {
    if (whole.stop >= next.stop) return true;
    whole.stop += std::min(further, next.stop - whole.stop);
    if (!skim(kFirstPiece)) return false;
  }
  const size_t ours = met->ours, theirs = met->theirs;
  whole.stop = next.stop;
  whole.boundaries.resize(ours);
  whole.boundaries.insert(whole.boundaries.end(),
                          next.boundaries.begin() + static_cast<ptrdiff_t>(theirs),
                          next.boundaries.end());
  std::erase_if(whole.bad_codes, [&](uint32_t block) { return block >= ours; });
  for (const uint32_t block : next.bad_codes) {
    if (block >= theirs) whole.bad_codes.push_back(static_cast<uint32_t>(block - theirs + ours));
  }
  return true;
}

SeekIndex Indexer::collect_points(size_t file_bytes) const {
  const Header& header = *header_;
  SeekIndex index{choose_segment_mcus(header, file_bytes), scan_end_, {}};
  index.points.resize(size_t{1} * segments_per_row(header, index.segment_mcus) * header.mcu_rows);

  SeekPoint* next_point = index.points.data();
  size_t block = 0;
  const int interval = header.restart_interval > 0 ? header.restart_interval : header.mcu_count();
  int until_restart = interval;
  size_t markers = 0;
  size_t stuffings = 0;
  SeekPoint state;
  for (int row = 0; row < header.mcu_rows; ++row) {
    for (int column = 0, next_segment = 0; column < header.mcu_columns;) {
      if (until_restart == 0) {
        until_restart = interval;
        ++markers;
        state = {};
      }
      if (column == next_segment) {
        next_segment = std::min(column + index.segment_mcus, header.mcu_columns);
        const uint32_t start = pieces_[0].boundaries[block];
        stuffings = count_up_to(start / 8, stuffings_.data(), stuffings);
        SeekPoint& point = *next_point++ = {.dc = {state.dc[0], state.dc[1], state.dc[2]}};
        point.set_bit_offset(
            static_cast<uint32_t>(start + 8 * (header.scan_start + stuffings + 2 * markers)));
      }
      const int count = std::min(next_segment - column, until_restart);
      column += count;
      until_restart -= count;
      block = predict(block, count, state);
    }
  }
  return index;
}

}  // namespace stoker::jpeg
