#include "image/program/byte_color.h"

#include "image/program/matrix.h"

namespace stoker {
namespace {

// From linear sRGB to CIE XYZ, and that of white.
constexpr Matrix kToXyz{{{0.412453, 0.357580, 0.180423},
                         {0.212671, 0.715160, 0.072169},
                         {0.019334, 0.119193, 0.950227}}};
constexpr double kDaylight[3] = {0.950456, 1, 1.088754};

template <class T, size_t kCount, class Function>
void tabulate(T (&table)[kCount], const Function& function) {
  for (size_t i = 0; i < kCount; ++i) {
    table[i] = static_cast<T>(std::rint(function(static_cast<double>(i))));
  }
}

LabTables make_lab_tables() {
  constexpr double kKnee = 6.0 / 29;  // below this, CIE's f() is a straight line
  constexpr double kSlope = 841.0 / 108;
  constexpr double kAtBlack = 16.0 / 116;
  const auto root_of = [](double lightness) { return lightness * 100 / (255 * 116) + kAtBlack; };
  LabTables tables{};
  tabulate(tables.linear, [](double level) {
    const double value = level / 255;
    return 255 * 8 * (value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4));
  });
  tabulate(tables.cube_root, [](double level) {
    const double light = level / (255 * 8);
    return 0x1p15 * (light < kKnee * kKnee * kKnee ? light * kSlope + kAtBlack : std::cbrt(light));
  });
  tabulate(tables.root, [&](double lightness) { return 0x1p14 * root_of(lightness); });
  tabulate(tables.light, [&](double lightness) {
    const double root = root_of(lightness);
    return 0x1p14 * (root < kKnee ? (root - kAtBlack) / kSlope : root * root * root);
  });
  tabulate(tables.encoded, [](double level) {
    const double light = level / 4096;
    return 255 * (light <= 0.0031308 ? light * 12.92 : 1.055 * std::pow(light, 1 / 2.4) - 0.055);
  });
  const Matrix to_rgb = kToXyz.inverse();
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) {
      const auto fixed = [](double entry) { return static_cast<int>(std::rint(4096 * entry)); };
      tables.to_xyz[row][column] = fixed(kToXyz.m[row][column] / kDaylight[row]);
      tables.to_rgb[row][column] = fixed(to_rgb.m[row][column] * kDaylight[column]);
    }
  }
  return tables;
}

}  // namespace

const LabTables& LabTables::get() {
  static const LabTables tables = make_lab_tables();
  return tables;
}

ChangeColorSpace ChangeColorSpace::of(Space space, bool to_rgb) {
  if (space != Space::lab) return {space, to_rgb};
  return {
      space, to_rgb, {reinterpret_cast<const std::byte*>(&LabTables::get()), sizeof(LabTables)}};
}

}  // namespace stoker
