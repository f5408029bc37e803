#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "base/fail.h"
#include "image/codec/formats.h"
#include "image/codec/inflate.h"
#include "image/codec/orientation.h"
#include "image/codec/row_writer.h"
#include "image/codec/tiff/tiff_file.h"
#include "image/codec/tiff/tiff_samples.h"
#include "image/codec/tiff/tiff_stack.h"

namespace stoker {
namespace {

// The most bytes that one compressed byte can stand for, where there is such a limit.
std::optional<uint64_t> most_expansion(uint16_t compression) {
  switch (compression) {
    case COMPRESSION_NONE:
      return 1;
    case COMPRESSION_PACKBITS:
      return 64;
    case COMPRESSION_ADOBE_DEFLATE:
    case COMPRESSION_DEFLATE:
      return kMaxInflation;
    case COMPRESSION_LZW:
      return 4096;
    default:
      return std::nullopt;
  }
}

// A TIFF's strips or tiles. A strip is a block as wide as the image.
class TiffBlocks {
 public:
  TiffBlocks(const TiffFile& tiff, Size image)
      : tiff_(tiff), tiled_(TIFFIsTiled(tiff.get()) != 0), image_height_(image.height) {
    if (tiled_) {
      size_ = checked_size(Format::tiff, tiff.tag<uint32_t>(TIFFTAG_TILEWIDTH),
                           tiff.tag<uint32_t>(TIFFTAG_TILELENGTH));
      constexpr int64_t kAnyImageMayHave = int64_t{2048} * 2048;
      constexpr size_t kAnyTileMayTake = size_t{256} << 20;  // matters where bands are many
      if (size_.area() > 4 * image.area() &&
          (size_.area() > kAnyImageMayHave || bytes() > kAnyTileMayTake)) {
        fail_damaged(Format::tiff, "its tiles are far larger than the image");
      }
    } else {
      const auto height = static_cast<uint32_t>(image.height);
      size_ = checked_size(Format::tiff, image.width,
                           std::min(tiff.tag<uint32_t>(TIFFTAG_ROWSPERSTRIP, height), height));
    }
    across_ = static_cast<uint32_t>((image.width + size_.width - 1) / size_.width);
    down_ = static_cast<uint32_t>((image.height + size_.height - 1) / size_.height);
  }

  Size size() const { return size_; }
  size_t bytes() const { return tiled_ ? TIFFTileSize64(get()) : TIFFStripSize64(get()); }
  size_t stride() const { return tiled_ ? TIFFTileRowSize64(get()) : TIFFScanlineSize64(get()); }

  // Throws unless the file holds every block, whichever of them a crop needs.
  void check_all_present(FileBytes file, int height) const {
    const uint32_t count = tiled_ ? TIFFNumberOfTiles(get()) : TIFFNumberOfStrips(get());
    for (uint32_t block = 0; block < count; ++block) {
      const uint64_t offset = TIFFGetStrileOffset(get(), block);
      const uint64_t length = TIFFGetStrileByteCount(get(), block);
      const int64_t row = int64_t{block / across_ % down_} * size_.height;
      if (length == 0) fail_damaged_in_row(Format::tiff, "is missing", row, height);
      if (offset > file.size() || length > file.size() - offset) {
        fail_cut_in_row(Format::tiff, file, row, height);
      }
    }
    const auto expansion = most_expansion(tiff_.tag<uint16_t>(TIFFTAG_COMPRESSION));
    if (expansion && bytes() / *expansion > file.size()) {
      fail_damaged(Format::tiff, "it is too short for the size that it claims");
    }
  }

  // Decodes the block that holds a pixel, at least as far as its first `rows` rows.
  const uint8_t* read(int x, int y, size_t plane, int rows, ScratchBuffer& buffer) const {
    const uint32_t block =
        (static_cast<uint32_t>(plane) * down_ + static_cast<uint32_t>(y / size_.height)) * across_ +
        static_cast<uint32_t>(x / size_.width);
    // libtiff reports success for some damaged blocks that it decodes only in part. The rest must
    // not show the pixels of an earlier image.
    const auto compression = tiff_.tag<uint16_t>(TIFFTAG_COMPRESSION);
    uint8_t* out =
        compression == COMPRESSION_NONE ? buffer.reserve(bytes()) : buffer.reserve_zeroed(bytes());

    // Some writers pad the last strip to a full one. libtiff's faster inflater, libdeflate, then
    // loses the end of the real rows.
    const bool may_be_padded =
        !tiled_ && y - y % size_.height + size_.height > image_height_ &&
        (compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE);
    const int inflater = may_be_padded ? tiff_.tag<int>(TIFFTAG_DEFLATE_SUBCODEC) : 0;
    if (may_be_padded) TIFFSetField(get(), TIFFTAG_DEFLATE_SUBCODEC, DEFLATE_SUBCODEC_ZLIB);
    const auto room = static_cast<tmsize_t>(bytes());
    const tmsize_t decoded = tiled_ ? TIFFReadEncodedTile(get(), block, out, room)
                                    : TIFFReadEncodedStrip(get(), block, out, room);
    if (decoded <= 0 || decoded < static_cast<tmsize_t>(stride()) * rows) tiff_.fail_with_message();
    if (may_be_padded) TIFFSetField(get(), TIFFTAG_DEFLATE_SUBCODEC, inflater);
    return out;
  }

 private:
  TIFF* get() const { return tiff_.get(); }

  const TiffFile& tiff_;
  bool tiled_;
  int image_height_;
  Size size_;
  uint32_t across_ = 1;
  uint32_t down_ = 1;
};

void decode_tiff_blocks(const DecodeJob& job, const TiffBlocks& blocks, const TiffSamples& samples,
                        CodecScratch& scratch) {
  const Rect crop = job.request.crop;
  const Size block = blocks.size();
  const size_t pixel_bytes = samples.format().pixel_bytes();
  const size_t stride = pixel_bytes * static_cast<size_t>(crop.width);
  const size_t block_stride = blocks.stride();
  uint8_t* band =
      scratch.expanded.reserve(stride * static_cast<size_t>(std::min(block.height, crop.height)));
  RowWriter writer(job, samples.format(), scratch);

  for (int y = crop.y, rows = 0; y < crop.bottom(); y += rows) {
    const int top = y % block.height;
    rows = std::min(block.height - top, crop.bottom() - y);
    for (int x = crop.x, columns = 0; x < crop.right(); x += columns) {
      const int left = x % block.width;
      columns = std::min(block.width - left, crop.right() - x);
      for (size_t plane = 0; plane < samples.planes(); ++plane) {
        const uint8_t* stored = blocks.read(x, y, plane, top + rows, scratch.stored);
        const uint8_t* in = stored + static_cast<size_t>(top) * block_stride;
        uint8_t* out = band + static_cast<size_t>(x - crop.x) * pixel_bytes;
        for (size_t row = 0; row < static_cast<size_t>(rows); ++row) {
          samples.expand(in + row * block_stride, plane, static_cast<size_t>(left),
                         static_cast<size_t>(columns), out + row * stride);
        }
      }
    }
    samples.finish(band, static_cast<size_t>(crop.width) * static_cast<size_t>(rows));
    writer.write(band, static_cast<ptrdiff_t>(stride), rows);
  }
}

// YCbCr and other colour spaces, which libtiff converts itself.
void decode_tiff_as_rgba(const DecodeJob& job, const TiffFile& tiff, CodecScratch& scratch) {
  std::array<char, 1024> complaint{};  // the size that libtiff asks for
  TIFFRGBAImage image{};
  if (TIFFRGBAImageBegin(&image, tiff.get(), 1, complaint.data()) == 0) {
    fail_unsupported(Format::tiff, fmt::format("has unusual colours (\"{}\")", complaint.data()));
  }
  const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> ending(&image,
                                                                           TIFFRGBAImageEnd);
  image.req_orientation = image.orientation;  // as stored
  auto* pixels = scratch.stored.reserve_zeroed<uint32_t>(static_cast<size_t>(job.info.size.area()));
  if (TIFFRGBAImageGet(&image, pixels, image.width, image.height) == 0) tiff.fail_with_message();
  const Rect crop = job.request.crop;
  RowWriter(job, {PixelLayout::rgb}, scratch)
      .write_each_row(scratch.expanded, [&](int y, uint8_t* out) {
        for (const uint32_t pixel : std::span(pixels + ptrdiff_t{y} * job.info.size.width + crop.x,
                                              static_cast<size_t>(crop.width))) {
          for (int shift = 0; shift < 24; shift += 8) *out++ = static_cast<uint8_t>(pixel >> shift);
        }
      });
}

[[noreturn]] void fail_for_extra_bands(int bands) {
  fail(ErrorKind::decode,
       "the TIFF has {} bands, not all of which are colour or alpha. Pass color=\"stored\" to keep "
       "them all.",
       bands);
}

// Accepts only an RGBX image, whose fourth byte is 0 throughout or 255 throughout.
class PaddingCheck final : public RowSink {
 public:
  void accept(const ImageView& strip, int first_row) override {
    if (first_row == 0) padding_ = strip.row<uint8_t>(0)[3] == 0 ? 0 : 255;
    for (int y = 0; y < strip.size.height; ++y) {
      for (int x = 0; x < strip.size.width; ++x) {
        if (strip.row<uint8_t>(y)[4 * x + 3] != padding_) fail_for_extra_bands(4);
      }
    }
  }

 private:
  uint8_t padding_ = 0;
};

void decode_tiff_page(const DecodeJob& job, const TiffFile& tiff, CodecScratch& scratch) {
  const auto compression = tiff.tag<uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  if (TIFFIsCODECConfigured(compression) == 0) {
    fail_unsupported(Format::tiff, fmt::format("uses compression {}", compression));
  }
  if (tiff.tag<uint32_t>(TIFFTAG_IMAGEDEPTH, 1) != 1) fail_unsupported(Format::tiff, "is a volume");
  const TiffBlocks blocks(tiff, job.info.size);
  blocks.check_all_present(job.file, job.info.size.height);

  const TiffBands bands(tiff);
  if (!bands.is_plain()) return decode_tiff_as_rgba(job, tiff, scratch);
  if (job.request.color != Color::stored && bands.extra() > 0) {
    if (bands.colors != 3 || bands.count != 4 || bands.stored_dtype() != DType::uint8) {
      fail_for_extra_bands(static_cast<int>(bands.count));
    }
    PaddingCheck check;
    const DecodeRequest whole{Rect::whole(job.info.size), 1, Color::stored};
    decode_tiff_blocks({job.file, job.info, whole, &check}, blocks, TiffSamples(tiff, bands, whole),
                       scratch);
  }
  decode_tiff_blocks(job, blocks, TiffSamples(tiff, bands, job.request), scratch);
}

Size tiff_page_size(const TiffFile& tiff) {
  return checked_size(Format::tiff, tiff.tag<uint32_t>(TIFFTAG_IMAGEWIDTH),
                      tiff.tag<uint32_t>(TIFFTAG_IMAGELENGTH));
}

// Copies a page's values, in their order, to places that are `spacing` bytes apart.
class PageScatter final : public RowSink {
 public:
  PageScatter(uint8_t* first, size_t spacing) : first_(first), spacing_(spacing) {}

  void accept(const ImageView& strip, int first_row) override {
    const size_t bytes = size_of(strip.dtype);
    const auto width = static_cast<size_t>(strip.size.width);
    uint8_t* out = first_ + static_cast<size_t>(first_row) * width * spacing_;
    for (int y = 0; y < strip.size.height; ++y) {
      for (size_t x = 0; x < width; ++x, out += spacing_) {
        std::copy_n(strip.row<uint8_t>(y) + x * bytes, bytes, out);
      }
    }
  }

 private:
  uint8_t* first_;
  size_t spacing_;
};

void decode_tiff_stack(const DecodeJob& job, const TiffFile& tiff, const TiffStack& stack,
                       CodecScratch& scratch) {
  const int bands = job.info.stored.channels;
  if (job.request.color != Color::stored) fail_for_extra_bands(bands);
  const ImageInfo page{Format::tiff, tiff_page_size(tiff), 1, 1, describe_tiff_pixels(tiff)};
  const DecodeRequest whole{Rect::whole(page.size), 1, Color::stored, job.request.dtype};
  const PixelFormat format{PixelLayout::bands, whole.dtype, nullptr, bands};
  const size_t stride = format.pixel_bytes() * static_cast<size_t>(job.info.size.width);
  const size_t value_bytes = size_of(whole.dtype);
  uint8_t* pixels = scratch.assembled.reserve(stride * static_cast<size_t>(job.info.size.height));

  for (size_t number = 0; number < stack.pages; ++number) {
    for (uint32_t i = 0; number > 0 && i < stack.spacing; ++i) {
      if (TIFFReadDirectory(tiff.get()) == 0) {
        fail_damaged(Format::tiff, "it has fewer pages than its description says");
      }
    }
    const StoredPixels stored = describe_tiff_pixels(tiff);
    if (tiff_page_size(tiff) != page.size || stored.channels != 1 ||
        stored.dtype != page.stored.dtype) {
      fail_damaged(Format::tiff, "the pages that hold its bands differ in size or type");
    }
    PageScatter sink = stack.pages_are_rows
                           ? PageScatter(pixels + number * stride, value_bytes)
                           : PageScatter(pixels + number * value_bytes, format.pixel_bytes());
    decode_tiff_page({job.file, page, whole, &sink}, tiff, scratch);
  }
  RowWriter(job, format, scratch).write_crop_of(pixels, static_cast<ptrdiff_t>(stride));
}

// A camera's raw file starts with a thumbnail, and keeps the sensor's data in a sub-directory.
bool is_camera_raw(const TiffFile& tiff) {
  uint16_t count = 0;
  const uint64_t* offsets = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_SUBIFD, &count, &offsets);
  return count > 0 && (tiff.tag<uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0;
}

}  // namespace

ImageInfo probe_tiff(FileBytes file) {
  const TiffFile tiff(file);
  if (is_camera_raw(tiff)) {
    fail_unsupported(Format::tiff, "is a camera's raw file behind a thumbnail");
  }
  OrientationFinder finder;
  uint32_t xmp_bytes = 0;
  const uint8_t* xmp = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_XMLPACKET, &xmp_bytes, &xmp);
  finder.read_xmp({xmp, xmp_bytes});
  // libtiff keeps only the orientations 1 to 8.
  const auto orientation = tiff.tag<uint16_t>(TIFFTAG_ORIENTATION, finder.orientation());
  ImageInfo info{Format::tiff, tiff_page_size(tiff), static_cast<uint8_t>(orientation), 1,
                 describe_tiff_pixels(tiff)};
  info.is_lossy = tiff.tag<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG;
  if (const std::optional<TiffStack> stack = find_tiff_stack(tiff)) {
    info.stored.channels = stack->bands(info.size);
    info.size = stack->size(info.size);
  }
  return info;
}

void decode_tiff(const DecodeJob& job, CodecScratch& scratch) {
  const TiffFile tiff(job.file);
  if (const std::optional<TiffStack> stack = find_tiff_stack(tiff)) {
    decode_tiff_stack(job, tiff, *stack, scratch);
  } else {
    decode_tiff_page(job, tiff, scratch);
  }
}

}  // namespace stoker
