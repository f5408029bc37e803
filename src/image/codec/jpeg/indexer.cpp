#include "image/codec/jpeg/indexer.h"

#include <algorithm>
#include <utility>

#include "image/codec/jpeg/marker.h"
#include "image/codec/jpeg/skim_streams.h"

namespace stoker::jpeg {
namespace {

constexpr size_t kShortestPiece = 768;      // bytes; each piece wastes about a window of blocks
constexpr size_t kLongestPiece = 64 << 10;  // more pieces even out the streams' work
constexpr uint32_t kOverlapBits = 1024;     // nearly always enough to resynchronise
constexpr size_t kShortestWindow = 12;      // blocks; every size of MCU divides it

}  // namespace

std::optional<SeekIndex> Indexer::build(std::span<const uint8_t> file, const Header& header,
                                        HuffmanTables& tables) {
  header_ = &header;
  tables_ = &tables;
  block_count_ = static_cast<size_t>(header.mcu_count()) * header.mcu_blocks();
  if (!copy_scan(file)) return std::nullopt;
  // A block takes at least two bits. This keeps a false size in the header from costing memory.
  if (block_count_ > size_t{4} * interval_ends_.back()) return std::nullopt;
  tables.prepare_skimming();
  if (pieces_.empty()) pieces_.resize(1);
  if (!(interval_ends_.size() > 1 ? skim_intervals() : skim_pieces())) return std::nullopt;
  return collect_points(file.size());
}

size_t Indexer::held_bytes() const {
  return data_.size() + (pieces_.empty() ? 0 : pieces_[0].boundaries.capacity() * sizeof(uint32_t));
}

bool Indexer::copy_scan(std::span<const uint8_t> file) {
  const int interval = header_->restart_interval;
  const size_t interval_count = interval == 0 ? 1 : (header_->mcu_count() - 1) / interval + 1;
  std::span<const uint8_t> rest = file.subspan(header_->scan_start);
  if (data_.size() < rest.size() + kSkimOverreach) data_.resize(rest.size() + kSkimOverreach);
  stuffings_.clear();
  interval_ends_.clear();
  size_t size = 0;
  for (size_t i = 0; i < interval_count; ++i) {
    const Unstuffed done = unstuff(rest, rest.size(), &data_[size], &stuffings_, size);
    size += done.written;
    interval_ends_.push_back(static_cast<uint32_t>(size));
    rest = rest.subspan(done.read);
    const size_t expected = i + 1 == interval_count
                                ? marker::kEndOfImage
                                : marker::kFirstRestart + i % marker::kRestartCycle;
    if (rest.size() < 2 || rest[1] != expected) return false;
    scan_end_ = static_cast<uint32_t>(file.size() - rest.size());
    rest = rest.subspan(2);
  }
  return true;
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
    stream.open_window(position,
                       std::min(kLongestSkimWindow, end_block(stream.task) - first_block));
  };
  const auto start = [&](SkimStream& stream) {
    open_window(stream, stream.task == 0 ? 0 : 8 * interval_ends_[stream.task - 1],
                stream.task * interval_blocks);
  };
  const auto resume = [&](SkimStream& stream) {
    const uint32_t end = 8 * interval_ends_[stream.task];
    if (!stream.has_filled_window() || stream.window().back() > end) return Progress::failed;
    std::ranges::copy(stream.window(), &boundaries[1 + stream.first_block]);
    const size_t next = stream.first_block + stream.window().size();
    if (next < end_block(stream.task)) {
      open_window(stream, boundaries[next], next);
      return Progress::running;
    }
    if (next == block_count_) return Progress::finished;
    // The next block starts after the padding.
    return end - std::exchange(boundaries[next], end) < 8 ? Progress::finished : Progress::failed;
  };
  return run_tasks<kSkimmingStreams>(static_cast<int>(interval_ends_.size()), skim_streams,
                                     *tables_, data_.data(), start, resume);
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
        start, std::min(kLongestSkimWindow, (half / kShortestWindow + 1) * kShortestWindow));
  };
  const auto resume = [&](SkimStream& stream) {
    Piece& piece = pieces[stream.task];
    if (!stream.has_filled_window()) {  // An invalid code means a wrong guess, or damage.
      piece.bad_codes.push_back(static_cast<uint32_t>(piece.boundaries.size() - 1) +
                                stream.abandon_block());
      return Progress::running;
    }
    const std::span<const uint32_t> window = stream.window();
    if (blocks_left_ < window.size()) return Progress::failed;
    blocks_left_ -= window.size();
    piece.boundaries.insert(piece.boundaries.end(), window.begin(), window.end());
    if (window.back() >= piece.stop) return Progress::finished;
    open_window(stream);
    return Progress::running;
  };
  return run_tasks<kSkimmingStreams>(static_cast<int>(pieces.size()), skim_streams, *tables_,
                                     data_.data(), open_window, resume);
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
  const auto dc_difference = [&boundary, data = data_.data(), tables = tables_](int component) {
    return tables->dc_difference(component, bits_at(data, *boundary++));
  };
  const int interval = header.restart_interval > 0 ? header.restart_interval : header.mcu_count();
  const int luma_blocks = header.luma_blocks();
  const bool has_chroma = header.component_count > 1;
  int until_restart = interval;
  size_t markers = 0;
  size_t stuffings = 0;
  uint32_t luma = 0, blue = 0, red = 0;  // the predictors
  for (int row = 0; row < header.mcu_rows; ++row) {
    for (int column = 0, until_point = 0; column < header.mcu_columns; ++column) {
      if (until_restart-- == 0) {
        until_restart = interval - 1;
        ++markers;
        luma = blue = red = 0;
      }
      if (until_point-- == 0) {
        until_point = index.segment_mcus - 1;
        while (stuffings < stuffings_.size() && stuffings_[stuffings] <= *boundary / 8) ++stuffings;
        SeekPoint& point = *next_point++;
        point.set_bit_offset(
            static_cast<uint32_t>(*boundary + 8 * (header.scan_start + stuffings + 2 * markers)));
        point.dc[0] = static_cast<int16_t>(luma);
        point.dc[1] = static_cast<int16_t>(blue);
        point.dc[2] = static_cast<int16_t>(red);
      }
      for (int block = 0; block < luma_blocks; ++block) luma += dc_difference(0);
      if (has_chroma) {
        blue += dc_difference(1);
        red += dc_difference(2);
      }
    }
  }
  return index;
}

}  // namespace stoker::jpeg
