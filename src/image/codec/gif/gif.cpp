#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "image/codec/formats.h"
#include "image/codec/gif/gif_lzw.h"
#include "image/codec/row_writer.h"

namespace stoker {
namespace {

// A GIF, read as far as the pixels of its first frame.
class GifFile {
 public:
  explicit GifFile(FileBytes file) : file_(file), rest_(file) {
    const FileBytes header = take(13);
    screen_ = {little16(&header[6]), little16(&header[8])};
    read_colors(header[10]);
    // Any other byte between blocks is a stray one.
    for (uint8_t block = take(1)[0]; block != ','; block = take(1)[0]) {
      if (block == ';') fail_damaged(Format::gif, "it has no frame");
      if (block == '!') read_extension();
    }
    const FileBytes frame = take(9);
    const Size size = checked_size(Format::gif, little16(&frame[4]), little16(&frame[6]));
    frame_ = {little16(frame.data()), little16(&frame[2]), size.width, size.height};
    is_interlaced_ = (frame[8] & 0x40) != 0;
    read_colors(frame[8]);
    code_size_ = take(1)[0];
    if (code_size_ > kLargestGifCodeSize) {
      fail_damaged(Format::gif, fmt::format("its LZW code size is {}", code_size_));
    }
  }

  Rect frame() const { return frame_; }

  // A frame that overhangs the screen enlarges it, as in Pillow.
  Size size() const {
    return {std::max(screen_.width, frame_.right()), std::max(screen_.height, frame_.bottom())};
  }

  bool has_transparency() const { return transparent_.has_value(); }
  uint8_t background() const { return transparent_.value_or(0); }

  // A file with no colour table is grey.
  Palette palette() const {
    Palette palette = black_palette();
    for (size_t i = 0; i < (colors_.empty() ? palette.size() : colors_.size() / 3); ++i) {
      for (size_t c = 0; c < 3; ++c) {
        palette[i][c] = colors_.empty() ? static_cast<uint8_t>(i) : colors_[3 * i + c];
      }
    }
    if (transparent_) palette[*transparent_][3] = 0;
    return palette;
  }

  const uint8_t* read_frame(CodecScratch& scratch) const {
    const auto area = static_cast<size_t>(frame_.size().area());
    const auto width = static_cast<size_t>(frame_.width);
    uint8_t* stored = scratch.stored.reserve(area);
    const LzwResult result = expand_gif_lzw(rest_, code_size_, {stored, area});
    const std::vector<int> rows = rows_in_stored_order();
    if (result.count < area) {
      const int row = frame_.y + rows[result.count / width];
      if (result.ran_out) fail_cut_in_row(Format::gif, file_, row, size().height);
      fail_damaged_in_row(Format::gif, "is invalid", row, size().height);
    }
    if (!is_interlaced_) return stored;
    uint8_t* ordered = scratch.assembled.reserve(area);
    for (size_t i = 0; i < rows.size(); ++i) {
      std::copy_n(stored + i * width, width, ordered + static_cast<size_t>(rows[i]) * width);
    }
    return ordered;
  }

 private:
  FileBytes take(size_t count) {
    if (count > rest_.size()) fail_cut(Format::gif, file_, "in its header");
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

  void read_colors(uint8_t flags) {
    if ((flags & 0x80) != 0) colors_ = take(size_t{3} << ((flags & 7) + 1));
  }

  void read_extension() {
    constexpr uint8_t kGraphicControl = 0xF9;
    const uint8_t label = take(1)[0];
    FileBytes block = take(take(1)[0]);
    if (label == kGraphicControl && block.size() >= 4) {
      transparent_ = (block[0] & 1) != 0 ? std::optional(block[3]) : std::nullopt;
    }
    while (!block.empty()) block = take(take(1)[0]);
  }

  std::vector<int> rows_in_stored_order() const {
    std::vector<std::pair<int, int>> passes = {{0, 1}};
    if (is_interlaced_) passes = {{0, 8}, {4, 8}, {2, 4}, {1, 2}};
    std::vector<int> rows;
    for (const auto& [first, spacing] : passes) {
      for (int y = first; y < frame_.height; y += spacing) rows.push_back(y);
    }
    return rows;
  }

  FileBytes file_;
  FileBytes rest_;
  Size screen_;
  Rect frame_;
  FileBytes colors_;
  std::optional<uint8_t> transparent_;
  bool is_interlaced_ = false;
  int code_size_ = 0;
};

}  // namespace

ImageInfo probe_gif(FileBytes file) {
  const GifFile gif(file);
  const Alpha alpha = gif.has_transparency() ? Alpha::in_palette : Alpha::none;
  return {.format = Format::gif, .size = gif.size(), .stored = {1, DType::uint8, alpha}};
}

void decode_gif(const DecodeJob& job, CodecScratch& scratch) {
  const GifFile gif(job.file);
  const uint8_t* indices = gif.read_frame(scratch);
  const Palette palette = gif.palette();
  RowWriter(job, {PixelLayout::palette, DType::uint8, &palette}, scratch)
      .write_framed(indices, gif.frame(), gif.background(), scratch.expanded);
}

}  // namespace stoker
