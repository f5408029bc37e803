#include <algorithm>
#include <array>

#include "base/fail.h"
#include "image/codec/formats.h"
#include "image/codec/jpeg_markers.h"
#include "image/codec/libjpeg_errors.h"
#include "image/codec/row_writer.h"

namespace stoker {
namespace {

// One pass over one image. A decompressor is never reused, since it would keep its last tables.
class Decompressor {
 public:
  Decompressor(const JpegStructure& structure, int reduction) : structure_(structure) {
    codec_.err = &errors_;
    run([&] {
      jpeg_create_decompress(&codec_);
      jpeg_mem_src(&codec_, structure.content.data(), structure.content.size());
      jpeg_read_header(&codec_, TRUE);
    });
    codec_.scale_denom = static_cast<unsigned>(reduction);
  }

  PixelLayout start(Color wanted) {
    PixelLayout layout = PixelLayout::cmyk;
    if (codec_.num_components != 4) {
      // Grey from a colour file goes through RGB as in Pillow; the stored luma differs from that.
      layout =
          codec_.num_components == 1 && wanted != Color::rgb ? PixelLayout::gray : PixelLayout::rgb;
      codec_.out_color_space = layout == PixelLayout::gray ? JCS_GRAYSCALE : JCS_RGB;
    }
    run([&] { jpeg_start_decompress(&codec_); });
    return layout;
  }

  // Leaves out the work above and beside `crop` where that is safe. Returns the first column kept.
  int skip_to(Rect crop) {
    if (!can_skip()) return 0;
    // Upsampling treats the edges of what is kept, and very narrow images, differently.
    constexpr int kMargin = 2;
    constexpr int kNarrowest = 8;
    const int full_width = static_cast<int>(codec_.output_width);
    const int right = std::min(std::max(crop.right() + kMargin, kNarrowest), full_width);
    auto left =
        static_cast<JDIMENSION>(std::max(std::min(crop.x - kMargin, right - kNarrowest), 0));
    JDIMENSION width = static_cast<JDIMENSION>(right) - left;
    run([&] {
      jpeg_crop_scanline(&codec_, &left, &width);
      if (crop.y > 0) jpeg_skip_scanlines(&codec_, static_cast<JDIMENSION>(crop.y));
    });
    return static_cast<int>(left);
  }

  int next_row() const { return static_cast<int>(codec_.output_scanline); }
  int height() const { return static_cast<int>(codec_.output_height); }

  // A multiple of 32, at which libjpeg-turbo's vector stores fit.
  size_t stride() const {
    const size_t bytes = codec_.output_width * static_cast<size_t>(codec_.output_components);
    return (bytes + 31) / 32 * 32;
  }

  // Reads one strip, or less if row `end` comes first. Returns the number of rows.
  int read_strip(uint8_t* strip, int end) {
    const auto count = static_cast<JDIMENSION>(std::min(RowWriter::kStripRows, end - next_row()));
    std::array<JSAMPROW, RowWriter::kStripRows> rows{};
    for (size_t y = 0; y < count; ++y) rows[y] = strip + y * stride();
    run([&] {
      for (JDIMENSION done = 0; done < count;) {
        done += jpeg_read_scanlines(&codec_, &rows[done], count - done);
      }
    });
    return static_cast<int>(count);
  }

 private:
  struct Codec : jpeg_decompress_struct {
    Codec() : jpeg_decompress_struct{} {}
    Codec(const Codec&) = delete;
    Codec& operator=(const Codec&) = delete;
    ~Codec() { jpeg_destroy_decompress(this); }
  };

  // libjpeg-turbo's cropping is wrong for rare samplings, and where it smooths missing
  // coefficients.
  bool can_skip() const {
    if (!structure_.has_every_coefficient) return false;
    const std::span components(codec_.comp_info, static_cast<size_t>(codec_.num_components));
    return codec_.max_h_samp_factor <= 2 && codec_.max_v_samp_factor <= 2 &&
           std::ranges::all_of(components.subspan(1), [](const jpeg_component_info& component) {
             return component.h_samp_factor == 1 && component.v_samp_factor == 1;
           });
  }

  template <class Call>
  void run(Call call) {
    if (!errors_.attempt(call)) explain_failure();
  }

  [[noreturn]] void explain_failure() {
    if (!errors_.found_bad_entropy_data()) {
      fail_damaged(Format::jpeg, fmt::format("libjpeg-turbo says \"{}\"", errors_.message()));
    }
    const int64_t row = int64_t{codec_.input_iMCU_row} * codec_.max_v_samp_factor * DCTSIZE;
    const int rows = static_cast<int>(codec_.image_height);
    if (errors_.ran_out_of_data() && !structure_.has_end_marker) {
      fail_cut_in_row(Format::jpeg, structure_.content, row, rows);
    }
    fail_damaged_in_row(Format::jpeg, errors_.ran_out_of_data() ? "breaks off" : "is invalid", row,
                        rows);
  }

  JpegStructure structure_;
  LibjpegErrors errors_;
  Codec codec_;
};

void check_last_row_is_there(const JpegStructure& structure, CodecScratch& scratch) {
  Decompressor jpeg(structure, 8);
  jpeg.start(Color::gray);
  uint8_t* strip = scratch.stored.reserve(jpeg.stride() * RowWriter::kStripRows);
  while (jpeg.next_row() < jpeg.height()) jpeg.read_strip(strip, jpeg.height());
}

}  // namespace

void decode_with_libjpeg(const DecodeJob& job, CodecScratch& scratch) {
  const JpegStructure structure = check_jpeg_structure(job.file);
  if (!structure.has_end_marker) check_last_row_is_there(structure, scratch);

  const Rect crop = job.request.crop;
  Decompressor jpeg(structure, job.request.reduction);
  const PixelFormat format{jpeg.start(job.request.color)};
  const size_t left_bytes = static_cast<size_t>(crop.x - jpeg.skip_to(crop)) * format.pixel_bytes();
  const size_t stride = jpeg.stride();
  uint8_t* strip = scratch.stored.reserve(stride * RowWriter::kStripRows);
  while (jpeg.next_row() < crop.y) jpeg.read_strip(strip, crop.y);

  RowWriter writer(job, format, scratch);
  while (jpeg.next_row() < crop.bottom()) {
    const int rows = jpeg.read_strip(strip, crop.bottom());
    if (format.layout == PixelLayout::cmyk) {
      // Adobe stores inks inverted, and Pillow takes every CMYK JPEG to follow it.
      std::transform(strip, strip + stride * static_cast<size_t>(rows), strip,
                     [](uint8_t ink) { return static_cast<uint8_t>(~ink); });
    }
    writer.write(strip + left_bytes, static_cast<ptrdiff_t>(stride), rows);
  }
}

}  // namespace stoker
