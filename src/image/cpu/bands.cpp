#include "image/cpu/bands.h"

#include <cstring>

namespace stoker {
namespace {

void copy_channels(const ImageView& from, int from_first, const ImageView& to, int to_first,
                   int count) {
  const size_t width = size_of(from.dtype);
  for (int y = 0; y < from.size.height; ++y) {
    for (int x = 0; x < from.size.width; ++x) {
      std::memcpy(to.row(y) + x * to.pixel_bytes() + to_first * width,
                  from.row(y) + x * from.pixel_bytes() + from_first * width, count * width);
    }
  }
}

}  // namespace

void render_in_bands(const Program& program, const ImageView& input, std::byte* output,
                     const RenderImage& render) {
  if (input.channels <= kMaxChannels) return render(program, input, output);
  const ImageType& result = program.output();
  for (int first = 0; first < result.channels; first += kMaxChannels) {
    Program band = program.band(first);
    const Tensor in = Tensor::allocate(DType::uint8, {static_cast<int64_t>(band.input().bytes())});
    const ImageView narrow = band.input().view(in.data);
    copy_channels(input, first, narrow, 0, narrow.channels);
    if (program.layout() == Layout::nchw) {
      band.set_layout(Layout::nchw);
      render(band, narrow, output + result.bytes() / result.channels * first);
      continue;
    }
    const Tensor out =
        Tensor::allocate(DType::uint8, {static_cast<int64_t>(band.output().bytes())});
    render(band, narrow, out.data);
    copy_channels(band.output().view(out.data), 0, result.view(output), first,
                  band.output().channels);
  }
}

}  // namespace stoker
