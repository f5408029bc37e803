#include <gif_lib.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/fail.h"
#include "codec/formats.h"
#include "codec/row_writer.h"

namespace stoker {
namespace {

// A GIF, read as far as the pixels of its first frame.
class GifFile {
 public:
  explicit GifFile(FileBytes file) : file_(file), rest_(file) {
    int error = 0;
    gif_.reset(DGifOpen(this, read_bytes, &error));
    if (!gif_) fail_in_header(error);
    GifRecordType record = UNDEFINED_RECORD_TYPE;
    while (record != IMAGE_DESC_RECORD_TYPE) {
      // Any other failure is a stray byte between blocks, which is now behind us.
      if (DGifGetRecordType(gif_.get(), &record) == GIF_ERROR && ran_out_) check(GIF_ERROR);
      if (record == TERMINATE_RECORD_TYPE) fail_damaged(Format::gif, "it has no frame");
      if (record == EXTENSION_RECORD_TYPE) read_extension();
    }
    check(DGifGetImageDesc(gif_.get()));
    checked_size(Format::gif, frame().width, frame().height);
  }

  GifFile(const GifFile&) = delete;
  GifFile& operator=(const GifFile&) = delete;

  Rect frame() const {
    return {gif_->Image.Left, gif_->Image.Top, gif_->Image.Width, gif_->Image.Height};
  }

  // A frame that overhangs the screen enlarges it, as in Pillow.
  Size size() const {
    return {std::max(gif_->SWidth, frame().right()), std::max(gif_->SHeight, frame().bottom())};
  }

  bool has_transparency() const { return transparent_ >= 0; }
  uint8_t background() const { return static_cast<uint8_t>(std::max(transparent_, 0)); }

  Palette palette() const {
    const ColorMapObject* map = gif_->Image.ColorMap ? gif_->Image.ColorMap : gif_->SColorMap;
    Palette palette = black_palette();
    for (int i = 0; i < (map ? map->ColorCount : 256); ++i) {
      const auto gray = static_cast<uint8_t>(i);
      const GifColorType color = map ? map->Colors[i] : GifColorType{gray, gray, gray};
      palette[gray] = {color.Red, color.Green, color.Blue, 255};
    }
    if (transparent_ != NO_TRANSPARENT_COLOR) palette[background()][3] = 0;
    return palette;
  }

  void read_frame(uint8_t* indices) {
    struct Rows {
      int first;
      int step;
    };
    std::vector<Rows> passes = {{0, 1}};
    if (gif_->Image.Interlace) passes = {{0, 8}, {4, 8}, {2, 4}, {1, 2}};
    const Rect area = frame();
    for (const Rows& pass : passes) {
      for (int y = pass.first; y < area.height; y += pass.step) {
        if (DGifGetLine(gif_.get(), indices + ptrdiff_t{y} * area.width, area.width) == GIF_OK) {
          continue;
        }
        if (ran_out_) fail_cut_in_row(Format::gif, file_, area.y + y, size().height);
        fail_damaged_in_row(Format::gif, "is invalid", area.y + y, size().height);
      }
    }
  }

 private:
  struct Close {
    void operator()(GifFileType* gif) const { DGifCloseFile(gif, nullptr); }
  };

  static int read_bytes(GifFileType* gif, GifByteType* out, int wanted) {
    auto& self = *static_cast<GifFile*>(gif->UserData);
    const size_t count = std::min(self.rest_.size(), static_cast<size_t>(wanted));
    std::copy_n(self.rest_.begin(), count, out);
    self.rest_ = self.rest_.subspan(count);
    self.ran_out_ |= count < static_cast<size_t>(wanted);
    return static_cast<int>(count);
  }

  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;  // its length, then its bytes
    check(DGifGetExtension(gif_.get(), &code, &block));
    GraphicsControlBlock control;
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      transparent_ = control.TransparentColor;
    }
    while (block != nullptr) check(DGifGetExtensionNext(gif_.get(), &block));
  }

  void check(int status) const {
    if (status == GIF_ERROR || ran_out_) fail_in_header(gif_->Error);
  }

  [[noreturn]] void fail_in_header(int error) const {
    if (ran_out_) fail_cut(Format::gif, file_, "in its header");
    fail_damaged(Format::gif, fmt::format("its header is invalid (giflib error {})", error));
  }

  FileBytes file_;
  FileBytes rest_;
  bool ran_out_ = false;
  int transparent_ = NO_TRANSPARENT_COLOR;
  std::unique_ptr<GifFileType, Close> gif_;
};

}  // namespace

ImageInfo probe_gif(FileBytes file) {
  const GifFile gif(file);
  const Alpha alpha = gif.has_transparency() ? Alpha::in_palette : Alpha::none;
  return {.format = Format::gif, .size = gif.size(), .stored = {1, DType::uint8, alpha}};
}

void decode_gif(const DecodeJob& job, CodecScratch& scratch) {
  GifFile gif(job.file);
  uint8_t* indices = scratch.stored.reserve(static_cast<size_t>(gif.frame().size().area()));
  gif.read_frame(indices);
  const Palette palette = gif.palette();
  RowWriter(job, {PixelLayout::palette, DType::uint8, &palette}, scratch)
      .write_framed(indices, gif.frame(), gif.background(), scratch.unpacked);
}

}  // namespace stoker
