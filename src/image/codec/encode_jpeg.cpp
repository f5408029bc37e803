#include <array>

#include "base/fail.h"
#include "base/text.h"
#include "image/codec/encode.h"
#include "image/codec/libjpeg_errors.h"

namespace stoker {
namespace {

// Collects libjpeg's output. Its own memory destination cannot be freed safely after an error.
class Destination : public jpeg_destination_mgr {
 public:
  Destination() : jpeg_destination_mgr{} {
    init_destination = [](j_compress_ptr codec) { of(codec).rewind(); };
    empty_output_buffer = [](j_compress_ptr codec) -> boolean {
      of(codec).keep(kBlockBytes);
      return TRUE;
    };
    term_destination = [](j_compress_ptr codec) {
      of(codec).keep(kBlockBytes - codec->dest->free_in_buffer);
    };
  }

  std::vector<uint8_t> take() { return std::move(file_); }

 private:
  static constexpr size_t kBlockBytes = 16384;

  static Destination& of(j_compress_ptr codec) { return *static_cast<Destination*>(codec->dest); }

  void rewind() {
    next_output_byte = block_.data();
    free_in_buffer = kBlockBytes;
  }

  void keep(size_t count) {
    file_.insert(file_.end(), block_.data(), block_.data() + count);
    rewind();
  }

  std::array<uint8_t, kBlockBytes> block_{};
  std::vector<uint8_t> file_;
};

void compress(jpeg_compress_struct& codec, const ImageView& image, int quality,
              const JpegOptions& options) {
  codec.image_width = static_cast<JDIMENSION>(image.size.width);
  codec.image_height = static_cast<JDIMENSION>(image.size.height);
  codec.input_components = image.channels;
  codec.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, quality, TRUE);
  if (image.channels == 3) {
    codec.comp_info[0].h_samp_factor = options.horizontal_sampling;
    codec.comp_info[0].v_samp_factor = options.vertical_sampling;
  }
  codec.optimize_coding = options.optimize ? TRUE : FALSE;
  codec.restart_interval = static_cast<unsigned>(options.restart_interval);
  if (options.progressive) jpeg_simple_progression(&codec);

  jpeg_start_compress(&codec, TRUE);
  for (int y = 0; y < image.size.height; ++y) {
    auto* row = image.row<JSAMPLE>(y);
    jpeg_write_scanlines(&codec, &row, 1);
  }
  jpeg_finish_compress(&codec);
}

}  // namespace

std::vector<uint8_t> encode_jpeg(const ImageView& image, int quality, const JpegOptions& options) {
  if (image.dtype != DType::uint8 || (image.channels != 1 && image.channels != 3)) {
    fail(ErrorKind::argument, "a JPEG holds 1 or 3 channels of uint8, not {} of {}.",
         image.channels, name_of(image.dtype));
  }
  if (quality < 1 || quality > 100) {
    fail(ErrorKind::argument, "JPEG quality is from 1 to 100, not {}.", quality);
  }
  LibjpegErrors errors;
  Destination destination;
  jpeg_compress_struct codec{.err = &errors};
  const bool written = errors.attempt([&] {
    jpeg_create_compress(&codec);
    codec.dest = &destination;
    compress(codec, image, quality, options);
  });
  jpeg_destroy_compress(&codec);
  if (!written) fail(ErrorKind::argument, "cannot write this JPEG: {}.", errors.message());
  return destination.take();
}

}  // namespace stoker
