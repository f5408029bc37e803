// Checksums and deflate would stop nearly every changed PNG before its pixels. So checksums are
// recomputed here, and a chunk of the made-up type "rOWS" holds filtered rows, which are deflated
// into IDAT chunks. A file with no such chunk is read as it is.
#include <libdeflate.h>

#include <memory>

#include "image_check.h"

namespace stoker::image_check {
namespace {

void append_big32(Bytes& png, size_t number) {
  for (int shift = 24; shift >= 0; shift -= 8) png.push_back(static_cast<uint8_t>(number >> shift));
}

void append_chunk(Bytes& png, std::string_view type, FileBytes body) {
  append_big32(png, body.size());
  const size_t start = png.size();
  png.insert(png.end(), type.begin(), type.end());
  png.insert(png.end(), body.begin(), body.end());
  append_big32(png, libdeflate_crc32(0, &png[start], png.size() - start));
}

// Zeros follow the rows, so that a header that was changed to a larger image can still be met. The
// chunk needs no checksum, so those four bytes say how many zeros, and where the stream is split.
void append_rows(Bytes& png, FileBytes rows, FileBytes checksum) {
  static const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)>
      deflater(libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  Bytes padded(rows.begin(), rows.end());
  padded.resize(rows.size() + size_t{checksum[0]} * 64);
  Bytes stream(libdeflate_zlib_compress_bound(deflater.get(), padded.size()));
  stream.resize(libdeflate_zlib_compress(deflater.get(), padded.data(), padded.size(),
                                         stream.data(), stream.size()));
  const size_t split = checksum[1] % stream.size();
  append_chunk(png, "IDAT", FileBytes(stream).first(split));
  append_chunk(png, "IDAT", FileBytes(stream).subspan(split));
}

Bytes repaired(FileBytes file) {
  constexpr size_t kSignatureBytes = 8;
  constexpr size_t kBytesAroundBody = 12;
  Bytes png(file.begin(), file.begin() + kSignatureBytes);
  FileBytes rest = file.subspan(kSignatureBytes);
  while (rest.size() >= kBytesAroundBody && big32(rest.data()) <= rest.size() - kBytesAroundBody) {
    const std::string_view type = as_text(rest.subspan(4, 4));
    const FileBytes body = rest.subspan(8, big32(rest.data()));
    if (type == "rOWS") {
      append_rows(png, body, rest.subspan(8 + body.size(), 4));
    } else {
      append_chunk(png, type, body);
    }
    rest = rest.subspan(body.size() + kBytesAroundBody);
  }
  png.insert(png.end(), rest.begin(), rest.end());
  png.shrink_to_fit();
  return png;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Input input = split_input(data, size);
  if (as_text(input.file).find("rOWS", 8) != std::string_view::npos) {
    input.file = repaired(input.file);
  }
  check_image(Format::png, input);
  return 0;
}

}  // namespace stoker::image_check
