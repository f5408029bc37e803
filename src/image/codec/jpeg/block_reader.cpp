#include "image/codec/jpeg/block_reader.h"

#include <algorithm>

#include "image/codec/jpeg/aligned_scratch.h"

namespace stoker::jpeg {
namespace {

SeekPoint add_dc_predictions(const Header& header, SeekPoint state, int16_t* block,
                             const int16_t* end) {
  const auto predict = [&](int16_t& predictor) {
    predictor = *block = static_cast<int16_t>(*block + predictor);
    block += kBlockSize;
  };
  const int luma_blocks = header.luma_blocks();
  const bool has_chroma = header.component_count > 1;
  while (block < end) {
    for (int i = 0; i < luma_blocks; ++i) predict(state.dc[0]);
    if (has_chroma) {
      predict(state.dc[1]);
      predict(state.dc[2]);
    }
  }
  return state;
}

}  // namespace

BlockReader::Blocks BlockReader::read(const SeekableFile& file, Rect mcus) {
  const size_t mcu_blocks = file.header.mcu_blocks();
  const int lead_in = mcus.x % file.index.segment_mcus;
  const size_t row_blocks = (lead_in + mcus.width) * mcu_blocks;
  runs_.clear();
  data_size_ = 0;
  for (int row = 0; row < mcus.height; ++row) {
    // Long runs interrupt the streams less often. Shorter runs at the end let them finish together.
    const size_t segment_blocks = file.index.segment_mcus * mcu_blocks;
    const size_t blocks_left = (mcus.height - 1 - row) * row_blocks;
    const size_t run_segments =
        std::max<size_t>(1, blocks_left / (kDecodingStreams - 1) / segment_blocks);
    add_runs(file, mcus.y + row, mcus.x - lead_in, mcus.right(), row * row_blocks,
             static_cast<int>(run_segments));
  }
  // A stream's pointer is to the start of a full window, even if it uses only the window's end.
  int16_t* const blocks =
      aligned_scratch(coefficients_, kWindowEnd + mcus.height * row_blocks * kBlockSize) +
      kWindowEnd;
  if (!decode_runs(file, blocks)) return {};
  return {blocks + lead_in * mcu_blocks * kBlockSize, row_blocks * kBlockSize};
}

void BlockReader::add_runs(const SeekableFile& file, int row, int first_column, int end_column,
                           size_t first_block, int run_segments) {
  const Header& header = file.header;
  const SeekIndex& index = file.index;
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
    column += mcus;
    for (const int end = mcu + mcus; mcu < end;) {
      const int count = std::min(end - mcu, interval == 0 ? end : interval - mcu % interval);
      const Unstuffed done = unstuff(file.bytes.subspan(from), to - from, &data_[data_size_]);
      const size_t end_block = first_block + size_t{1} * count * header.mcu_blocks();
      runs_.push_back({static_cast<uint32_t>(8 * data_size_ + state.bit_offset() % 8),
                       static_cast<uint32_t>(8 * (data_size_ + done.written)), first_block,
                       end_block, state});
      data_size_ += done.written;
      first_block = end_block;
      mcu += count;
      from = std::min(to, from + done.read + 2);  // past a restart marker, if more follows
      state = {};
    }
  }
}

bool BlockReader::decode_runs(const SeekableFile& file, int16_t* blocks) {
  const auto open_window = [&](Stream& stream) {
    const size_t first_block = runs_[stream.task].first_block;
    const size_t count =
        std::min<size_t>(kWindowBlocks, runs_[stream.task].end_block - first_block);
    int16_t* const first = blocks + first_block * kBlockSize;
    clear_blocks(first, count);
    stream.place = static_cast<uint32_t>(kWindowEnd - count * kBlockSize);
    stream.coefficients = first - stream.place;
  };
  const auto start = [&](Stream& stream) {
    stream.position = runs_[stream.task].start;
    open_window(stream);
  };
  const auto resume = [&](Stream& stream) {
    Run& run = runs_[stream.task];
    if (stream.place != kWindowEnd || stream.position > run.end) return Progress::failed;
    const int16_t* const reached = stream.coefficients + kWindowEnd;
    run.state =
        add_dc_predictions(file.header, run.state, blocks + run.first_block * kBlockSize, reached);
    run.first_block = (reached - blocks) / kBlockSize;
    if (run.first_block == run.end_block) return Progress::finished;
    open_window(stream);
    return Progress::running;
  };
  return run_tasks<kDecodingStreams>(static_cast<int>(runs_.size()), decode_streams, file.tables,
                                     data_.data(), start, resume);
}

}  // namespace stoker::jpeg
