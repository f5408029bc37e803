#include "image/program/clahe.h"

#include "op/image/color/steps.h"

namespace stoker {
namespace {

struct CLAHE {
  static constexpr ImageEffect kEffect = ImageEffect::recolors;

  Interval clip_limit{2, 2};
  Size tiles{8, 8};

  void declare(Parameters& parameters) {
    parameters.doc(
        "Equalises the histogram locally, with a limit on the contrast, as OpenCV does.\n\n"
        "Each tile of a grid gets its own table, and pixels interpolate between the nearest four. "
        "A grey image of any type is counted in 256 levels. A colour image must be 8-bit RGB, and "
        "only its lightness changes.");
    parameters.optional("clip_limit", clip_limit,
                        "The most that contrast may be multiplied by: a value or a range.",
                        between(0.001, 256));
    parameters.optional("tile_grid_size", tiles, "How many tiles lie down and across.",
                        between(1, 256));
  }

  bool is_random() const { return clip_limit.varies(); }

  void plan(Rng& rng, Program& program) const {
    const ImageType& type = program.output();
    if (type.channels != 1 && (type.channels != 3 || type.dtype != DType::uint8)) {
      fail(ErrorKind::shape, "CLAHE takes grey images and 8-bit RGB; got {} channels of {}.",
           type.channels, name_of(type.dtype));
    }
    equalize_locally(program, {tiles, draw(rng, clip_limit)});
  }
};

STOKER_OP(CLAHE);

}  // namespace
}  // namespace stoker
