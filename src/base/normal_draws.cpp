// Marsaglia and Tsang's ziggurat: the bell is covered by layers of equal area, and nearly every
// draw lands in the part of its layer that is wholly under the curve.
#include "base/normal_draws.h"

#include <array>

namespace stoker {
namespace {

constexpr int kLayerBits = 10;
constexpr int kLayers = 1 << kLayerBits;
constexpr double kPositions = 1 << (31 - kLayerBits);  // on each side of zero

double bell(double x) { return std::exp(-x * x / 2); }

struct Ziggurat {
  std::array<double, kLayers + 1> edges{};  // each layer's half width, from the bottom up
  std::array<float, kLayers> spacings{};    // from one position to the next
  std::array<float, kLayers> cores{};       // the half width that is wholly under the curve

  // Bisects for the start of the tail at which the last layer just reaches the top.
  Ziggurat() {
    double low = 3;
    double high = 5;
    for (int i = 0; i < 50; ++i) (stack((low + high) / 2) ? high : low) = (low + high) / 2;
    stack(high);
    for (int i = 0; i < kLayers; ++i) {
      spacings[i] = static_cast<float>(edges[i] / kPositions);
      cores[i] = static_cast<float>(edges[i + 1]);
    }
  }

  // False if the layers overshoot the top.
  bool stack(double tail) {
    constexpr double kRootHalfPi = 1.2533141373155003;
    const double area = tail * bell(tail) + kRootHalfPi * std::erfc(tail / std::sqrt(2.0));
    edges[0] = area / bell(tail);
    edges[1] = tail;
    for (int i = 1; i < kLayers; ++i) {
      const double height = bell(edges[i]) + area / edges[i];
      if (height >= 1) return false;
      edges[i + 1] = i + 1 < kLayers ? std::sqrt(-2 * std::log(height)) : 0;
    }
    return true;
  }

  float draw(uint32_t bits, Rng& rng) const {
    const uint32_t layer = bits % kLayers;
    const float x =
        (static_cast<float>(static_cast<int32_t>(bits) >> kLayerBits) + 0.5F) * spacings[layer];
    return std::abs(x) < cores[layer] ? x : draw_at_edge(x, layer, rng);
  }

  [[gnu::noinline]] float draw_at_edge(float x, uint32_t layer, Rng& rng) const {
    if (layer > 0) {
      const double height = rng.uniform(bell(edges[layer]), bell(edges[layer + 1]));
      return height < bell(x) ? x : draw(static_cast<uint32_t>(rng.bits()), rng);
    }
    double beyond = 0;
    do {
      beyond = -std::log(1 - rng.uniform()) / edges[1];
    } while (-2 * std::log(1 - rng.uniform()) < beyond * beyond);
    return std::copysign(static_cast<float>(edges[1] + beyond), x);
  }
};

}  // namespace

void draw_normals(Rng& rng, std::span<float> draws) {
  static const Ziggurat ziggurat;
  uint64_t counter = rng.bits();
  for (size_t i = 0; i < draws.size(); i += 2) {
    const uint64_t bits = scramble(counter += kGoldenRatio);
    draws[i] = ziggurat.draw(static_cast<uint32_t>(bits), rng);
    if (i + 1 < draws.size()) draws[i + 1] = ziggurat.draw(static_cast<uint32_t>(bits >> 32), rng);
  }
}

}  // namespace stoker
