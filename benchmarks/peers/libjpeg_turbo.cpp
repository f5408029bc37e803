// libjpeg-turbo's cheapest way to a crop of a JPEG, with its default settings.

#include <cstdio>
#include <vector>

#include <jpeglib.h>

extern "C" void decode_crop(const unsigned char* file, unsigned size, unsigned left, unsigned top,
                            unsigned width, unsigned height) {
  static std::vector<unsigned char> pixels;
  static std::vector<unsigned char*> rows;

  jpeg_error_mgr errors;
  jpeg_decompress_struct decoder;
  decoder.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, file, size);
  jpeg_read_header(&decoder, TRUE);
  decoder.out_color_space = JCS_RGB;
  jpeg_start_decompress(&decoder);
  jpeg_crop_scanline(&decoder, &left, &width);
  jpeg_skip_scanlines(&decoder, top);

  const size_t row_bytes = size_t{3} * width;
  if (pixels.size() < row_bytes * height) pixels.resize(row_bytes * height);
  rows.resize(height);
  for (unsigned y = 0; y < height; ++y) rows[y] = &pixels[y * row_bytes];
  for (unsigned y = 0; y < height;) y += jpeg_read_scanlines(&decoder, &rows[y], height - y);
  jpeg_destroy_decompress(&decoder);
}
