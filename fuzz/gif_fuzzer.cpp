// Any GIF is either refused with a decode error, or gives every row of its image.
#include "codec/formats.h"
#include "require.h"
#include "stoker/error.h"

namespace stoker {
namespace {

struct RowCounter final : RowSink {
  void accept(const ImageView& strip, int first_row) override {
    rows = first_row + strip.size.height;
  }

  int rows = 0;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const FileBytes file(data, size);
  if (!holds_at(file, 0, "GIF")) return 0;
  try {
    const ImageInfo info = probe(file, 1 << 20);
    CodecScratch scratch;
    RowCounter counter;
    decode_file({file, info, {Rect::whole(info.size)}, &counter}, scratch);
    require(counter.rows == info.size.height, "every row arrives");
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::decode, "a bad file is a decode error");
  }
  return 0;
}

}  // namespace stoker
