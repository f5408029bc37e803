#include <numbers>

#include "op/arguments.h"

namespace stoker {
namespace {

struct ElasticTransform {
  static constexpr ImageEffect kEffect = ImageEffect::moves;

  double alpha = 50;
  double sigma = 5;
  Warping warping;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Moves the pixels by a smooth random field.\n\n"
        "The field has the statistics of torchvision's: noise from -1 to 1, blurred by `sigma` and "
        "multiplied by `alpha / 2`. So pixels move by about `alpha / (12.3 * sigma)` along each "
        "axis.");
    parameters.optional("alpha", alpha, "How far pixels move.", between(0, 1e6));
    parameters.optional("sigma", sigma, "How smooth the field is, in pixels.", between(1, 1e4));
    warping.declare_as_torchvision(parameters);
  }

  // The noise is drawn on a grid just fine enough for the blur, and not for every pixel.
  void plan(Rng& rng, Program& program) const {
    const Size size = program.size();
    const auto nodes = [&](int pixels) {
      return std::min(pixels, 2 + static_cast<int>(2 * (pixels - 1) / sigma));
    };
    const Size grid{nodes(size.width), nodes(size.height)};
    const std::vector<float> across = unit_gaussian(grid.width, size.width);
    const std::vector<float> down = unit_gaussian(grid.height, size.height);
    const auto reach = static_cast<float>(alpha / (4 * std::sqrt(std::numbers::pi) * sigma));

    const size_t line = size_t{2} * grid.width;
    std::vector<float> noise(line + 2 * (across.size() - 1));
    std::vector<float> rows(line * (grid.height + down.size() - 1));
    for (size_t start = 0; start < rows.size(); start += line) {
      for (float& value : noise) value = static_cast<float>(rng.uniform(-reach, reach));
      add_filtered(noise.data(), across, 2, std::span(rows).subspan(start, line));
    }
    std::vector<float> offsets(line * grid.height);
    add_filtered(rows.data(), down, line, offsets);
    warping.displace(program, offsets, grid);
  }

  // Weights for the nodes of one axis. Their squares add up to 1, which keeps the noise's variance.
  std::vector<float> unit_gaussian(int nodes, int pixels) const {
    const double spacing = nodes > 1 ? (pixels - 1.0) / (nodes - 1) : sigma;
    const auto radius = static_cast<int>(std::min(3 * sigma / spacing, 16.0));
    std::vector<float> weights;
    double energy = 0;
    for (int i = -radius; i <= radius; ++i) {
      const double weight = std::exp(-std::pow(i * spacing / sigma, 2) / 2);
      weights.push_back(static_cast<float>(weight));
      energy += weight * weight;
    }
    for (float& weight : weights) weight /= static_cast<float>(std::sqrt(energy));
    return weights;
  }

  static void add_filtered(const float* values, std::span<const float> weights, size_t stride,
                           std::span<float> sums) {
    for (const float weight : weights) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight * values[i];
      values += stride;
    }
  }
};

STOKER_OP(ElasticTransform);

}  // namespace
}  // namespace stoker
