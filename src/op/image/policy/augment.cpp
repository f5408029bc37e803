#include "op/image/policy/augment.h"

#include <algorithm>
#include <numeric>

namespace stoker {

void AugmentStyle::declare(Parameters& parameters) {
  parameters.optional("interpolation", interpolation, "Of the warps.");
  parameters.optional("fill", fill, "What a warp leaves behind; None is black.");
}

void AugmentStyle::apply(Augment augment, double amount, Rng& rng, Program& program) const {
  const ImageType image = program.output();
  const float level = image.white / 255;
  const auto value = static_cast<float>(amount);
  const auto color = [&] {
    return fill ? fill->for_image(program, "the policy's fill")
                : PerChannel::all(default_fill * level);
  };
  const auto warp = [&](const Matrix& to_source) {
    if (amount == 0) return;
    // Both borders give the same nearest pixel, and the plain one is the quicker.
    const bool blends = interpolation != Interpolation::nearest;
    program.append(Warp{to_source,
                        image.size,
                        interpolation,
                        {blends ? BorderMode::pillow_constant : BorderMode::constant, color()}});
  };
  switch (augment) {
    case Augment::identity:
      return;
    case Augment::shear_x:
      return warp(Matrix::affine(1, amount, 0, 0, 1, 0).about({pivot, pivot}));
    case Augment::shear_y:
      return warp(Matrix::affine(1, 0, 0, amount, 1, 0).about({pivot, pivot}));
    case Augment::translate_x:
      return warp(Matrix::translation(amount, 0));
    case Augment::translate_y:
      return warp(Matrix::translation(0, amount));
    case Augment::rotate:
      return warp(Matrix::rotation(amount).about(centre_of(image.size)));
    case Augment::brightness:
      return program.append(Tone{Curve::brightness, value});
    case Augment::color:
      return program.saturate(value);
    case Augment::contrast:
      return program.append(Tone{Curve::contrast, value});
    case Augment::sharpness:
      return program.append(Sharpen{value});
    case Augment::posterize:
      return program.append(Tone{Curve::posterize, value});
    case Augment::solarize:
      return program.append(Tone{.curve = Curve::solarize, .threshold = value * level});
    case Augment::autocontrast:
      return program.append(Tone{Curve::autocontrast});
    case Augment::equalize:
      return program.append(Tone{Curve::equalize});
    case Augment::invert:
      return program.append(Tone{Curve::invert});
    case Augment::solarize_add:
      return program.append(Tone{Curve::solarize_add, value * level, 128 * level});
    case Augment::cutout: {
      const auto side = static_cast<int>(amount);
      return program.fill(draw_centre(rng, {side, side}, image.size), color());
    }
  }
}

size_t draw_weighted(Rng& rng, std::span<const double> weights) {
  const double drawn = rng.uniform() * std::accumulate(weights.begin(), weights.end(), 0.0);
  size_t chosen = 0;
  for (double reached = weights.front(); reached <= drawn && chosen + 1 < weights.size();) {
    reached += weights[++chosen];
  }
  return chosen;
}

double AugmentLimits::amount(Augment augment, double level, double top, double sign,
                             Size size) const {
  // Multiplying first keeps a whole result whole.
  const auto part_of = [&](double limit) { return limit * level / top; };
  switch (augment) {
    case Augment::shear_x:
    case Augment::shear_y:
      return sign * part_of(shear);
    case Augment::translate_x:
    case Augment::translate_y: {
      const int length = augment == Augment::translate_x ? size.width : size.height;
      return sign * std::floor(part_of(shift_pixels + shift_share * length));
    }
    case Augment::rotate:
      return sign * part_of(degrees);
    case Augment::posterize:
      return 8 - std::nearbyint(part_of(bits_lost));
    case Augment::solarize:
      return 255 - part_of(255);
    default:
      return 1 + sign * part_of(factor);
  }
}

double garden_amount(Augment augment, double m, double sign) {
  switch (augment) {
    case Augment::shear_x:
    case Augment::shear_y:
      return sign * m * 0.3;
    case Augment::translate_x:
    case Augment::translate_y:
      return sign * m * 100;
    case Augment::rotate:
      return sign * m * 30;
    case Augment::posterize:
      return std::max(1.0, std::floor(m * 4));  // TensorFlow shifts a byte by at most 7
    case Augment::solarize:
      return std::floor(m * 256);
    case Augment::solarize_add:
      return std::floor(m * 110);
    case Augment::cutout:
      return 2 * std::floor(m * 40);
    default:
      return m * 1.8 + 0.1;
  }
}

double timm_amount(Augment augment, double m, double sign, bool increasing, Size size) {
  const double as_garden = garden_amount(augment, m, sign);
  switch (augment) {
    case Augment::translate_x:
      return sign * m * 0.45 * size.width;
    case Augment::translate_y:
      return sign * m * 0.45 * size.height;
    case Augment::posterize:
      return std::clamp(increasing ? 4 - std::floor(m * 4) : std::floor(m * 4), 0.0, 8.0);
    case Augment::solarize:
      return increasing ? std::max(0.0, 256 - as_garden) : as_garden;
    case Augment::solarize_add:
      return std::min(as_garden, 128.0);
    case Augment::brightness:
    case Augment::color:
    case Augment::contrast:
    case Augment::sharpness:
      return increasing ? std::max(0.1, 1 + sign * m * 0.9) : as_garden;
    default:
      return as_garden;
  }
}

}  // namespace stoker
