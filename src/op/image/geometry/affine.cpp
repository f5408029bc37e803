#include "op/arguments.h"
#include "op/image/geometry/affine_map.h"

namespace stoker {
namespace {

struct Affine {
  static constexpr ImageEffect kEffect = ImageEffect::moves;

  AffineParts parts;
  Warping warping;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Shears, zooms, rotates and shifts by given amounts, in one warp.\n\n"
        "A point `p` moves to `centre + translate + Rotate Scale ShearY ShearX (p - centre)`, as "
        "in torchvision's `affine`.");
    parameters.optional("angle", parts.angle, "Degrees clockwise.", between(-360, 360));
    parameters.optional("translate", parts.shift, "Pixels right and down.",
                        between(-kMaxSide, kMaxSide));
    parameters.optional("scale", parts.scale, "Above 1 enlarges.", between(0.001, 1000));
    parameters.optional("shear_x", parts.shear.x, "Degrees, along the rows.", between(-89, 89));
    parameters.optional("shear_y", parts.shear.y, "Degrees, along the columns.", between(-89, 89));
    warping.declare(parameters);
  }

  void plan(Program& program) const {
    warping.warp(program, parts.to_source(program.size()), program.size());
  }
};

STOKER_OP(Affine);

}  // namespace
}  // namespace stoker
