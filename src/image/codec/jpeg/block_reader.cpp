#include "image/codec/jpeg/block_reader.h"

#include <algorithm>

namespace stoker::jpeg {

bool BlockReader::read(Band& band) {
  const Rect mcus = band.mcus();
  const int segment_mcus = file_->index.segment_mcus;
  const int first_column = mcus.x - mcus.x % segment_mcus;
  runs_.clear();
  data_size_ = 0;
  for (int row = mcus.y; row < mcus.bottom(); ++row) {
    // Long runs interrupt the streams less often. Shorter runs at the end let them finish together.
    const int mcus_left = (mcus.bottom() - 1 - row) * (mcus.right() - first_column);
    const int run_segments = mcus_left / int{kDecodingStreams - 1} / segment_mcus;
    if (file_->skimmed != nullptr) {
      add_skimmed_runs(row, mcus.x, mcus.right(), std::max(1, run_segments) * segment_mcus);
    } else {
      add_runs(row, first_column, mcus.right(), std::max(1, run_segments));
    }
  }
  if (decode_runs(band)) return true;
  streams_ = {};  // clears the windows
  return false;
}

void BlockReader::add_runs(int row, int first_column, int end_column, int run_segments) {
  const Header& header = file_->header;
  const SeekIndex& index = file_->index;
  const int interval = header.restart_interval;
  const int segment_mcus = index.segment_mcus;
  size_t segment =
      size_t{1} * row * segments_per_row(header, segment_mcus) + first_column / segment_mcus;
  for (int column = first_column; column < end_column;) {
    const int mcus = std::min(run_segments * segment_mcus, end_column - column);
    SeekPoint state = index.points[segment];
    segment += (mcus - 1) / segment_mcus + 1;
    size_t from = state.bit_offset() / 8;
    const size_t to = segment < index.points.size() ? (index.points[segment].bit_offset() + 7) / 8
                                                    : index.scan_end;
    if (const size_t needed = data_size_ + (to - from) + kStreamOverreach; data_.size() < needed) {
      data_.resize(2 * needed);
    }
    int mcu = row * header.mcu_columns + column;
    for (const int end = mcu + mcus; mcu < end;) {
      const int count = std::min(end - mcu, interval == 0 ? end : interval - mcu % interval);
      const Unstuffed done = unstuff(file_->bytes.subspan(from), to - from, &data_[data_size_]);
      runs_.push_back({static_cast<uint32_t>(8 * data_size_ + state.bit_offset() % 8),
                       static_cast<uint32_t>(8 * (data_size_ + done.written)),
                       {column, row, count, 1},
                       state});
      data_size_ += done.written;
      column += count;
      mcu += count;
      from = std::min(to, from + done.read + 2);  // past a restart marker, if more follows
      state = {};
    }
  }
}

void BlockReader::add_skimmed_runs(int row, int first_column, int end_column, int run_mcus) {
  for (int column = first_column; column < end_column; column += run_mcus) {
    const SeekPoint point = file_->skimmed->point_at(file_->index, row, column);
    const Rect mcus{column, row, std::min(run_mcus, end_column - column), 1};
    runs_.push_back({point.bit_offset(), 8 * file_->index.scan_end, mcus, point});
  }
}

bool BlockReader::decode_runs(const Band& band) {
  const Header& header = file_->header;
  const int window_mcus = kWindowBlocks / header.mcu_blocks();
  // A run that does not fill its window uses the end of it.
  const auto first_place = [&](int mcus) {
    return kWindowEnd - std::min(window_mcus, mcus) * header.mcu_blocks() * kBlockSize;
  };
  const auto start = [&](Stream& stream) {
    stream.position = runs_[stream.task].start;
    stream.place = first_place(runs_[stream.task].mcus.width);
  };
  const auto advance = [&](size_t busy) { return decode_streams(file_->tables, streams_, busy); };
  const auto resume = [&](Stream& stream) {
    Run& run = runs_[stream.task];
    if (stream.place != kWindowEnd || stream.position > run.end) return Progress::failed;
    const int count = std::min(window_mcus, run.mcus.width);
    move_mcus(header, streams_.windows[stream.window] + first_place(count),
              {run.mcus.x, run.mcus.y, count, 1}, run.state, band);
    run.mcus.x += count;
    run.mcus.width -= count;
    stream.place = first_place(run.mcus.width);
    return run.mcus.width == 0 ? Progress::finished : Progress::running;
  };
  streams_.data = file_->skimmed != nullptr ? file_->skimmed->data() : data_.data();
  for (uint32_t i = 0; i < kDecodingStreams; ++i) streams_.streams[i].window = i;
  return run_tasks(static_cast<int>(runs_.size()), std::span<Stream>(streams_.streams), start,
                   advance, resume);
}

}  // namespace stoker::jpeg
