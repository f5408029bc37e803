#include "image/codec/jpeg/indexer.h"

#include <algorithm>
#include <utility>

#include "image/codec/jpeg/marker.h"

namespace stoker::jpeg {
namespace {

constexpr size_t kShortestPiece = 768;      // bytes; each piece wastes about a window of blocks
constexpr size_t kLongestPiece = 64 << 10;  // more pieces even out the streams' work
constexpr uint32_t kOverlapBits = 1024;     // nearly always enough to resynchronise
constexpr size_t kShortestWindow = 12;      // blocks; every size of MCU divides it

template <class Start, class Resume>
bool run_skims(const HuffmanTables& tables, SkimStreams& all, size_t task_count, Start start,
               Resume resume) {
  const auto advance = [&](size_t busy) { return skim_streams(tables, all, busy); };
  return run_tasks(static_cast<int>(task_count), std::span<SkimStream>(all.streams), start, advance,
                   resume);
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
  tables.prepare_skimming(streams_.map);
  if (pieces_.empty()) pieces_.resize(1);
  if (!(interval_ends_.size() > 1 ? skim_intervals() : skim_pieces())) return std::nullopt;
  return collect_points(file.size());
}

SeekPoint Indexer::point_at(const SeekIndex& index, int row, int column) const {
  const Header& header = *header_;
  const int lead_in = column % index.segment_mcus;
  SeekPoint point =
      index
          .points[row * segments_per_row(header, index.segment_mcus) + column / index.segment_mcus];
  const size_t first_mcu = row * header.mcu_columns + column - lead_in;
  const uint32_t* const starts = &pieces_[0].boundaries[first_mcu * header.mcu_blocks()];
  point.set_bit_offset(*add_dc_differences(header, *tables_, data(), starts, lead_in, point));
  return point;
}

void Indexer::release_if_large() {
  const size_t boundaries = pieces_.empty() ? 0 : pieces_[0].boundaries.capacity();
  if (data_.size() + boundaries * sizeof(uint32_t) > size_t{32} << 20) *this = {};
}

bool Indexer::copy_scan(std::span<const uint8_t> file) {
  const int interval = header_->restart_interval;
  const size_t interval_count = interval == 0 ? 1 : (header_->mcu_count() - 1) / interval + 1;
  std::span<const uint8_t> rest = file.subspan(header_->scan_start);
  if (data_.size() < rest.size() + kSkimOverreach) data_.resize(rest.size() + kSkimOverreach);
  stuffings_.clear();
  interval_ends_.clear();
  const std::optional<size_t> read =
      unstuff_scan(rest, interval_count, data_.data(), interval_ends_, &stuffings_);
  if (!read) return false;
  scan_end_ = static_cast<uint32_t>(header_->scan_start + *read);
  return file[scan_end_ + 1] == marker::kEndOfImage;
}

bool Indexer::skim_intervals() {
  const size_t interval_blocks = size_t{1} * header_->restart_interval * header_->mcu_blocks();
  const auto end_block = [&](int task) {
    return std::min(block_count_, (task + 1) * interval_blocks);
  };
  std::vector<uint32_t>& boundaries = pieces_[0].boundaries;
  boundaries.resize(1 + block_count_);
  boundaries[0] = 0;
  const auto open_window = [&](SkimStream& stream, uint32_t position, size_t first_block) {
    stream.first_block = first_block;
    stream.open_window(data_.data(), position,
                       std::min(kLongestSkimWindow, end_block(stream.task) - first_block));
  };
  const auto start = [&](SkimStream& stream) {
    open_window(stream, stream.task == 0 ? 0 : 8 * interval_ends_[stream.task - 1],
                stream.task * interval_blocks);
  };
  const auto resume = [&](SkimStream& stream) {
    const uint32_t end = 8 * interval_ends_[stream.task];
    if (!stream.has_filled_window()) return Progress::failed;
    write_block_ends(stream, &boundaries[1 + stream.first_block]);
    const size_t next = stream.first_block + stream.window_blocks();
    if (boundaries[next] > end) return Progress::failed;
    if (next < end_block(stream.task)) {
      open_window(stream, boundaries[next], next);
      return Progress::running;
    }
    if (next == block_count_) return Progress::finished;
    // The next block starts after the padding.
    return end - std::exchange(boundaries[next], end) < 8 ? Progress::finished : Progress::failed;
  };
  return run_skims(*tables_, streams_, interval_ends_.size(), start, resume);
}

bool Indexer::skim_pieces() {
  const size_t bytes = interval_ends_.back();
  const auto end = static_cast<uint32_t>(8 * bytes);
  const size_t count =
      std::clamp<size_t>(bytes / kShortestPiece, 1,
                         kSkimmingStreams * (bytes / (kSkimmingStreams * kLongestPiece) + 1));
  if (pieces_.size() < count) pieces_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    pieces_[i].boundaries.assign(1, static_cast<uint32_t>(bytes * i / count * 8));
    pieces_[i].stop = std::min(end, static_cast<uint32_t>(end * (i + 1) / count) + kOverlapBits);
    pieces_[i].bad_codes.clear();
  }
  blocks_left_ = 4 * block_count_ + count * (kOverlapBits + 2 * kLongestSkimWindow);
  if (!skim({pieces_.data(), count})) return false;

  Piece& whole = pieces_[0];
  for (size_t i = 1; i < count; ++i) {
    if (!join(whole, pieces_[i])) return false;
  }
  whole.stop = end;
  if (whole.boundaries.back() < end && !skim({&whole, 1})) return false;
  return whole.boundaries.size() > block_count_ && whole.boundaries[block_count_] <= end &&
         (whole.bad_codes.empty() || whole.bad_codes.front() >= block_count_);
}

// Skims at least one window of each piece, and goes on until the piece reaches its `stop`.
bool Indexer::skim(std::span<Piece> pieces) {
  const size_t mean_block_bits = size_t{8} * interval_ends_.back() / block_count_;
  const auto open_window = [&](SkimStream& stream) {
    const Piece& piece = pieces[stream.task];
    const uint32_t start = piece.boundaries.back();
    // Half of what is likely left: long windows stop the streams less often, but may overrun.
    const size_t half = (piece.stop - std::min(piece.stop, start)) / (2 * mean_block_bits);
    stream.open_window(
        data_.data(), start,
        std::min(kLongestSkimWindow, (half / kShortestWindow + 1) * kShortestWindow));
  };
  const auto resume = [&](SkimStream& stream) {
    Piece& piece = pieces[stream.task];
    if (!stream.has_filled_window()) {  // An invalid code means a wrong guess, or damage.
      piece.bad_codes.push_back(static_cast<uint32_t>(piece.boundaries.size() - 1) +
                                stream.abandon_block());
      return Progress::running;
    }
    const size_t count = stream.window_blocks();
    if (blocks_left_ < count) return Progress::failed;
    blocks_left_ -= count;
    piece.boundaries.resize(piece.boundaries.size() + count);
    write_block_ends(stream, &piece.boundaries[piece.boundaries.size() - count]);
    if (piece.boundaries.back() >= piece.stop) return Progress::finished;
    open_window(stream);
    return Progress::running;
  };
  return run_skims(*tables_, streams_, pieces.size(), open_window, resume);
}

// Finds an MCU that both pieces start at the same bit, skimming `whole` further if needed, and
// appends the blocks of `next` from there. If they never meet, `whole` has covered `next` itself.
bool Indexer::join(Piece& whole, const Piece& next) {
  const size_t stride = header_->mcu_blocks();
  const uint32_t end = 8 * interval_ends_.back();
  size_t ours =
      std::ranges::lower_bound(whole.boundaries, next.boundaries[0]) - whole.boundaries.begin();
  ours -= ours % stride;
  for (size_t theirs = 0; theirs < next.boundaries.size();) {
    if (ours >= whole.boundaries.size()) {
      if (whole.boundaries.back() >= end) break;
      whole.stop = 0;
      if (!skim({&whole, 1})) return false;
    } else if (whole.boundaries[ours] < next.boundaries[theirs]) {
      ours += stride;
    } else if (whole.boundaries[ours] > next.boundaries[theirs]) {
      theirs += stride;
    } else {
      whole.boundaries.resize(ours);
      whole.boundaries.insert(whole.boundaries.end(),
                              next.boundaries.begin() + static_cast<ptrdiff_t>(theirs),
                              next.boundaries.end());
      std::erase_if(whole.bad_codes, [&](uint32_t block) { return block >= ours; });
      for (const uint32_t block : next.bad_codes) {
        if (block >= theirs)
          whole.bad_codes.push_back(static_cast<uint32_t>(block - theirs + ours));
      }
      break;
    }
  }
  return true;
}

SeekIndex Indexer::collect_points(size_t file_bytes) const {
  const Header& header = *header_;
  SeekIndex index{choose_segment_mcus(header, file_bytes), scan_end_, {}};
  index.points.resize(size_t{1} * segments_per_row(header, index.segment_mcus) * header.mcu_rows);

  SeekPoint* next_point = index.points.data();
  const uint32_t* boundary = pieces_[0].boundaries.data();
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
        while (stuffings < stuffings_.size() && stuffings_[stuffings] <= *boundary / 8) ++stuffings;
        state.set_bit_offset(
            static_cast<uint32_t>(*boundary + 8 * (header.scan_start + stuffings + 2 * markers)));
        *next_point++ = state;
      }
      const int count = std::min(next_segment - column, until_restart);
      column += count;
      until_restart -= count;
      boundary = add_dc_differences(header, *tables_, data_.data(), boundary, count, state);
    }
  }
  return index;
}

}  // namespace stoker::jpeg
