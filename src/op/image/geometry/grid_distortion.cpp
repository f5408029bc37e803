#include "op/arguments.h"

namespace stoker {
namespace {

struct GridDistortion {
  static constexpr ImageEffect kEffect = ImageEffect::moves;

  int cells = 5;
  double limit = 0.3;
  Warping warping;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Stretches and squeezes the rows and columns of a grid at random.\n\n"
        "Each cell shows `1 + U(-distort_limit, distort_limit)` times its share of the image. The "
        "shares are then scaled so that the image's edges stay where they are.");
    parameters.optional("num_steps", cells, "The number of cells each way.", between(1, 1000));
    parameters.optional("distort_limit", limit, "How much a cell may change.", between(0, 0.9));
    warping.declare(parameters);
  }

  // The offset of each line of the grid along one axis.
  std::vector<float> draw_lines(Rng& rng, int pixels) const {
    std::vector<double> ends = {0};
    for (int i = 0; i < cells; ++i) ends.push_back(ends.back() + 1 + rng.uniform(-limit, limit));
    std::vector<float> offsets(ends.size());
    for (int i = 0; i <= cells; ++i) {
      offsets[i] = static_cast<float>((ends[i] / ends.back() - 1.0 * i / cells) * (pixels - 1));
    }
    return offsets;
  }

  void plan(Rng& rng, Program& program) const {
    const std::vector<float> columns = draw_lines(rng, program.size().width);
    std::vector<float> offsets;
    for (const float down : draw_lines(rng, program.size().height)) {
      for (const float across : columns) offsets.insert(offsets.end(), {across, down});
    }
    warping.displace(program, offsets, {cells + 1, cells + 1});
  }
};

STOKER_OP(GridDistortion);

}  // namespace
}  // namespace stoker
