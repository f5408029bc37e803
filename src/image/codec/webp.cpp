#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <memory>
#include <new>

#include "image/codec/formats.h"
#include "image/codec/orientation.h"
#include "image/codec/row_writer.h"

namespace stoker {
namespace {

class WebpFile {
 public:
  explicit WebpFile(FileBytes file) {
    if (little32(&file[4]) > file.size() - 8) fail_cut(Format::webp, file, "before its last chunk");
    const WebPData data{file.data(), file.size()};
    chunks_.reset(WebPDemux(&data));
    if (!chunks_ || WebPGetFeatures(file.data(), file.size(), &features_) != VP8_STATUS_OK ||
        WebPDemuxGetFrame(chunks_.get(), 1, &first_frame_) == 0) {
      fail_damaged(Format::webp, "its header or its list of chunks is invalid");
    }
  }

  Size size() const { return checked_size(Format::webp, features_.width, features_.height); }
  bool has_alpha() const { return features_.has_alpha != 0; }
  bool is_lossy() const { return features_.format == 1; }
  bool is_animated() const { return features_.has_animation != 0; }
  const WebPIterator& first_frame() const { return first_frame_; }

  // Empty if there is none.
  FileBytes chunk(const char* name) const {
    WebPChunkIterator found;
    if (WebPDemuxGetChunk(chunks_.get(), name, 1, &found) == 0) return {};
    return {found.chunk.bytes, found.chunk.size};
  }

 private:
  std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks_{nullptr, WebPDemuxDelete};
  WebPBitstreamFeatures features_{};
  WebPIterator first_frame_{};
};

// libwebp crops at even positions, and upsamples colour differently at the edges of its crop.
Rect with_chroma_margin(Rect crop, Size size) {
  constexpr int kMargin = 2;
  const int x = std::max(crop.x - kMargin, 0) & ~1;
  const int y = std::max(crop.y - kMargin, 0) & ~1;
  return {x, y, std::min(crop.right() + kMargin, size.width) - x,
          std::min(crop.bottom() + kMargin, size.height) - y};
}

}  // namespace

ImageInfo probe_webp(FileBytes file) {
  const WebpFile webp(file);
  OrientationFinder finder;
  finder.read_exif(webp.chunk("EXIF"));
  finder.read_xmp(webp.chunk("XMP "));
  const StoredPixels stored =
      webp.has_alpha() ? StoredPixels{4, DType::uint8, Alpha::in_pixels} : StoredPixels{3};
  return {Format::webp, webp.size(), finder.orientation(), 1, stored, webp.is_lossy()};
}

void decode_webp(const DecodeJob& job, CodecScratch& scratch) {
  const WebpFile webp(job.file);
  const WebPIterator& frame = webp.first_frame();
  const bool alpha =
      webp.has_alpha() && (job.request.uses_alpha() || job.request.color == Color::stored);
  const PixelFormat format{alpha ? PixelLayout::rgba : PixelLayout::rgb};

  WebPDecoderConfig config;
  if (WebPInitDecoderConfig(&config) == 0) fail_unsupported(Format::webp, "needs another libwebp");
  Rect area{frame.x_offset, frame.y_offset, frame.width, frame.height};
  if (!webp.is_animated()) {
    area = with_chroma_margin(job.request.crop, job.info.size);
    config.options.use_cropping = 1;
    config.options.crop_left = area.x;
    config.options.crop_top = area.y;
    config.options.crop_width = area.width;
    config.options.crop_height = area.height;
  }
  const size_t stride = format.pixel_bytes() * static_cast<size_t>(area.width);
  const size_t bytes = stride * static_cast<size_t>(area.height);
  uint8_t* pixels = scratch.stored.reserve(bytes);
  config.output.colorspace = alpha ? MODE_RGBA : MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA = {pixels, static_cast<int>(stride), bytes};

  const VP8StatusCode status = WebPDecode(frame.fragment.bytes, frame.fragment.size, &config);
  if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status != VP8_STATUS_OK) fail_damaged(Format::webp, "its compressed data is invalid");
  RowWriter(job, format, scratch).write_framed(pixels, area, 0, scratch.expanded);
}

}  // namespace stoker
