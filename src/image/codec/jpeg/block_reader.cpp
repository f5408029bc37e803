#include "image/codec/jpeg/block_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "image/codec/jpeg/aligned_scratch.h"
#include "image/codec/jpeg/entropy_data.h"

namespace stoker::jpeg {
namespace {

// In blocks. Long runs interrupt the streams less often, and shorter ones at the end of a crop let
// them finish together. Every size of MCU divides both.
constexpr int kLongestRun = 72;
constexpr int kShortestRun = 6;

// Streams write zeros beside their blocks, so one lies between runs. Idle streams have the first.
constexpr uint32_t kFirstBlock = 2;

}  // namespace

void BlockReader::start(const SeekableFile& file, Rect mcus) {
  file_ = &file;
  mcus_ = mcus;
  next_row_ = mcus.y;
  runs_.clear();
  started_ = data_size_ = busy_ = 0;
  next_block_ = kFirstBlock;
  streams_ = {};
  streams_.data = file.skimmed != nullptr ? file.skimmed->data() : nullptr;
  streams_.data_bits = 8 * file.index.scan_end;
}

bool BlockReader::read(Band& band) {
  if (band.mcus().y == mcus_.y) make_ring(band.mcus().height);
  while (next_row_ < band.mcus().bottom()) add_row();
  const auto end = std::ranges::partition_point(
      runs_, [&](const Run& run) { return run.mcus.y < band.mcus().bottom(); });
  const size_t count = end - runs_.begin();
  for (size_t i = 0; i < count; ++i) {
    while (!runs_[i].is_finished) {
      if (!advance()) return false;
    }
  }
  for (size_t i = 0; i < count; ++i, --started_) {
    list_blocks(runs_.front(), band);
    runs_.pop_front();
  }
  if (file_->skimmed == nullptr && !runs_.empty()) drop_used_data();
  return true;
}

// Moves the data of the remaining runs to the front, if that frees enough to be worth a copy.
void BlockReader::drop_used_data() {
  const uint32_t used = runs_.front().start / 8;
  if (used < 256 << 10) return;
  data_size_ -= used;
  std::memmove(data_.data(), &data_[used], data_size_);
  for (Run& run : runs_) {
    run.start -= 8 * used;
    run.end -= 8 * used;
  }
  for_each_stream(busy_, [&](size_t stream) { streams_.position[stream] -= 8 * used; });
  streams_.data_bits -= 8 * used;
}

void BlockReader::finish(bool has_cleared_all) {
  is_ring_clear_ = has_cleared_all;
  // One huge image must not leave every thread holding its size.
  if (data_.size() + ring_.size() * sizeof(int16_t) > size_t{16} << 20) *this = {};
}

// The ring holds a band wherever that starts, and enough beyond it to keep the streams busy.
void BlockReader::make_ring(int band_rows) {
  const Header& header = file_->header;
  const int segment_mcus = file_->index.segment_mcus;
  const int columns = mcus_.width + mcus_.x % segment_mcus;
  const int blocks = header.mcu_blocks();
  const int restarts = header.restart_interval > 0 ? columns / header.restart_interval + 1 : 0;
  const int runs = columns / std::min(segment_mcus, kShortestRun / blocks) + 1 + restarts;
  const int longest = std::max(std::min(segment_mcus, columns) * blocks, kLongestRun) + 1;
  ring_blocks_ = kFirstBlock + band_rows * (columns * blocks + runs) + 2 * longest +
                 kStreamCount * kLongestRun;
  if (!std::exchange(is_ring_clear_, false)) std::ranges::fill(ring_, 0);
  streams_.coefficients = aligned_scratch(ring_, size_t{kBlockSize} * ring_blocks_);
}

void BlockReader::add_row() {
  const int row = next_row_++;
  const int mcus_left = (mcus_.bottom() - row) * mcus_.width;
  const int blocks = file_->header.mcu_blocks();
  const int run_mcus =
      std::clamp(mcus_left / int{kStreamCount}, kShortestRun / blocks, kLongestRun / blocks);
  if (file_->skimmed == nullptr) {
    const int segment_mcus = file_->index.segment_mcus;
    const int lead_in = mcus_.x % segment_mcus;
    add_runs({mcus_.x - lead_in, row, mcus_.width + lead_in, 1},
             std::max(1, run_mcus / segment_mcus));
    streams_.data = data_.data();
    streams_.data_bits = static_cast<uint32_t>(8 * data_size_);
    return;
  }
  for (int column = mcus_.x; column < mcus_.right(); column += run_mcus) {
    const SeekPoint point = file_->skimmed->point_at(file_->index, row, column);
    runs_.push_back({point.bit_offset(),
                     8 * file_->index.scan_end,
                     {column, row, std::min(run_mcus, mcus_.right() - column), 1},
                     point});
  }
}

// `mcus` is part of one row, and starts a segment.
void BlockReader::add_runs(Rect mcus, int run_segments) {
  const Header& header = file_->header;
  const SeekIndex& index = file_->index;
  const int interval = header.restart_interval;
  const int segment_mcus = index.segment_mcus;
  size_t segment =
      size_t{1} * mcus.y * segments_per_row(header, segment_mcus) + mcus.x / segment_mcus;
  for (int column = mcus.x; column < mcus.right();) {
    const int length = std::min(run_segments * segment_mcus, mcus.right() - column);
    SeekPoint state = index.points[segment];
    segment += (length - 1) / segment_mcus + 1;
    size_t from = state.bit_offset() / 8;
    const size_t to = segment < index.points.size() ? (index.points[segment].bit_offset() + 7) / 8
                                                    : index.scan_end;
    if (const size_t needed = data_size_ + (to - from) + kStreamOverreach; data_.size() < needed) {
      data_.resize(2 * needed);
    }
    int mcu = mcus.y * header.mcu_columns + column;
    for (const int end = mcu + length; mcu < end;) {
      const int count = std::min(end - mcu, interval == 0 ? end : interval - mcu % interval);
      const Unstuffed done = unstuff(file_->bytes.subspan(from), to - from, &data_[data_size_]);
      runs_.push_back({static_cast<uint32_t>(8 * data_size_ + state.bit_offset() % 8),
                       static_cast<uint32_t>(8 * (data_size_ + done.written)),
                       {column, mcus.y, count, 1},
                       state});
      data_size_ += done.written;
      column += count;
      mcu += count;
      from = std::min(to, from + done.read + 2);  // past a restart marker, if more follows
      state = {};
    }
  }
}

// Returns false if there are no more runs, or the ring has no room for the next.
bool BlockReader::start_run(size_t stream) {
  if (started_ == runs_.size()) {
    if (next_row_ == mcus_.bottom()) return false;
    add_row();
  }
  Run& run = runs_[started_];
  const uint32_t blocks = run.mcus.width * file_->header.mcu_blocks();
  const bool wraps = next_block_ + blocks >= ring_blocks_;
  const uint32_t first = wraps ? kFirstBlock : next_block_;
  if (started_ > 0) {
    const uint32_t oldest = runs_.front().first_block;
    const bool has_wrapped = oldest >= next_block_;
    const bool reaches_oldest = first + blocks >= oldest;
    if (has_wrapped ? wraps || reaches_oldest : wraps && reaches_oldest) return false;
  }
  run.first_block = first;
  next_block_ = first + blocks + 1;
  ++started_;
  streams_.start(stream, run.start, first, blocks);
  stream_runs_[stream] = &run;
  busy_ |= StreamSet{1} << stream;
  return true;
}

// Gives the idle streams work, and goes on until some stop.
bool BlockReader::advance() {
  for (size_t idle = std::countr_one(busy_); idle < kStreamCount && start_run(idle);) {
    idle = std::countr_one(busy_);
  }
  const StreamSet stopped = decode_streams(file_->tables, streams_, busy_);
  busy_ &= ~stopped;
  bool is_valid = true;
  for_each_stream(stopped, [&](size_t stream) {
    Run& run = *stream_runs_[stream];
    run.is_finished = true;
    is_valid &= streams_.has_finished(stream) && streams_.position[stream] <= run.end;
    streams_.make_idle(stream);
  });
  return is_valid;
}

// Adds the DC predictors, and leaves out the MCUs that lie left of the band.
void BlockReader::list_blocks(const Run& run, Band& band) const {
  const Header& header = file_->header;
  const int across = header.luma_columns, down = header.luma_rows;
  const bool has_chroma = header.component_count > 1;
  int16_t* const first = streams_.coefficients + size_t{kBlockSize} * run.first_block;
  int16_t* block = first;
  int16_t luma = run.state.dc[0], blue = run.state.dc[1], red = run.state.dc[2];
  const auto next = [&block](int16_t& predictor) {
    *block = predictor = static_cast<int16_t>(predictor + *block);
    return std::exchange(block, block + kBlockSize);
  };
  const int unwanted = std::clamp(band.mcus().x - run.mcus.x, 0, run.mcus.width);
  for (int i = 0; i < unwanted; ++i) {
    for (int j = 0; j < across * down; ++j) next(luma);
    if (has_chroma) {
      next(blue);
      next(red);
    }
  }
  std::fill(first, block, 0);

  const size_t column = std::max(run.mcus.x - band.mcus().x, 0);
  const size_t row_length = band.blocks(0).width;
  int16_t** lumas = band.row(0, run.mcus.y * down) + column * across;
  int16_t** blues = has_chroma ? band.row(1, run.mcus.y) + column : nullptr;
  int16_t** reds = has_chroma ? band.row(2, run.mcus.y) + column : nullptr;
  for (int left = run.mcus.width - unwanted; left > 0; --left, lumas += across) {
    lumas[0] = next(luma);
    if (across > 1) lumas[1] = next(luma);
    if (down > 1) lumas[row_length] = next(luma);
    if (down > 1 && across > 1) lumas[row_length + 1] = next(luma);
    if (has_chroma) {
      *blues++ = next(blue);
      *reds++ = next(red);
    }
  }
}

}  // namespace stoker::jpeg
