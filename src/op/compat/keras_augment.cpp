// The augmentation of Keras's ImageDataGenerator.
#include <algorithm>
#include <array>

#include "op/arguments.h"

namespace stoker {
namespace {

// Keras 2.9 changed the geometry.
enum class KerasDialect : uint8_t { since_2_9, before_2_9 };
enum class KerasFill : uint8_t { nearest, constant, reflect, wrap, mirror };
STOKER_NAMES(KerasDialect, "new", "old")

STOKER_NAMES(KerasFill, "nearest", "constant", "reflect", "wrap", "mirror")

// Named as in Keras's transform_parameters.
struct KerasMotion {
  double theta = 0;
  double tx = 0;
  double ty = 0;
  double shear = 0;
  double zx = 1;
  double zy = 1;

  bool is_still() const {
    return theta == 0 && tx == 0 && ty == 0 && shear == 0 && zx == 1 && zy == 1;
  }

  Matrix to_source(Size size, KerasDialect dialect) const {
    const Matrix shearing =
        Matrix::affine(1, -std::sin(radians(shear)), 0, 0, std::cos(radians(shear)), 0);
    const Matrix motion =
        Matrix::rotation(theta) * Matrix::translation(tx, ty) * shearing * Matrix::scaling(zx, zy);
    // Both take the height for the first coordinate, though in the new dialect that is x.
    const double offset = dialect == KerasDialect::since_2_9 ? -0.5 : 0.5;
    const Matrix centred = motion.about({size.height / 2.0 + offset, size.width / 2.0 + offset});
    if (dialect == KerasDialect::since_2_9) return centred;
    const Matrix swap = Matrix::affine(0, 1, 0, 1, 0, 0);
    return swap * centred * swap;
  }
};

struct KerasChange {
  KerasMotion motion;
  Orient flips;
};

struct KerasWarping {
  KerasFill fill_mode = KerasFill::nearest;
  double cval = 0;
  int order = 1;
  KerasDialect dialect = KerasDialect::since_2_9;

  void declare(Parameters& parameters) {
    parameters.optional("fill_mode", fill_mode, "What lies beyond the edges, as SciPy means it.");
    parameters.optional("cval", cval, "The value there, when that is a constant.");
    parameters.optional("interpolation_order", order,
                        "0 is nearest and 1 bilinear; 2 to 5 are bicubic, and not SciPy's splines.",
                        between(0, 5));
    parameters.optional("dialect", dialect, "The geometry since Keras 2.9, or before.");
  }

  void warp(Program& program, const KerasMotion& motion) const {
    constexpr std::array kBorders = {BorderMode::nearest, BorderMode::scipy_constant,
                                     BorderMode::reflect, BorderMode::scipy_wrap,
                                     BorderMode::mirror};
    if (motion.is_still()) return;
    const Border border{kBorders[static_cast<size_t>(fill_mode)],
                        PerChannel::all(static_cast<float>(cval))};
    program.append(Warp{motion.to_source(program.size(), dialect), program.size(),
                        static_cast<Interpolation>(std::min(order, 2)), border, /*to_float=*/true});
  }
};

// A shift's range as Keras takes it: a real number, a whole number or a list.
struct KerasShift {
  Value range = 0.0;
  std::vector<double> numbers = {0};

  double draw(Rng& rng, int side) const {
    const double sign = rng.chance(0.5) ? 1 : -1;
    const double share = rng.uniform();
    double shift = numbers[static_cast<size_t>(share * static_cast<double>(numbers.size()))];
    if (range.real() != nullptr) shift *= share;
    if (range.integer() != nullptr) shift = std::floor(shift * share);
    return sign * shift * (*std::ranges::max_element(numbers) < 1 ? side : 1);
  }
};

}  // namespace

template <>
struct Argument<KerasShift> {
  static std::string annotation() { return "float | Sequence[float]"; }
  static std::string expected() { return "a number, 0 or more, or a list of numbers"; }
  static Value dump(const KerasShift& shift) { return shift.range; }

  static bool parse(const Value& value, KerasShift& shift) {
    using Numbers = Argument<std::vector<double>>;
    if (!Numbers::parse(value, shift.numbers) || shift.numbers.empty()) return false;
    const bool is_list = value.real() == nullptr && value.integer() == nullptr;
    shift.range = is_list ? Numbers::dump(shift.numbers) : value;
    return is_list || shift.numbers.front() >= 0;
  }
};

namespace {

struct KerasAugment {
  static constexpr ImageEffect kEffect = ImageEffect::moves;

  double rotation = 0;
  KerasShift width_shift;
  KerasShift height_shift;
  std::optional<Interval> brightness;
  double shear = 0;
  std::vector<double> zoom = {0};
  double channel_shift = 0;
  bool horizontal_flip = false;
  bool vertical_flip = false;
  KerasWarping warping;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Augments as Keras's ImageDataGenerator does, giving float32 on the input's scale.\n\n"
        "`out[v] = in[p + Rotation * Shift * Shear * Zoom * (v - p)]`, then a channel shift, flips "
        "and brightness. In the new dialect v is (x, y) and p is `((H - 1) / 2, (W - 1) / 2)`; in "
        "the old, v is (y, x) and p is `((H + 1) / 2, (W + 1) / 2)`.");
    parameters.optional("rotation_range", rotation, "Degrees either way.", at_least(0));
    parameters.optional("width_shift_range", width_shift,
                        "Up to a real number, below a whole one, or one of a list, either way; "
                        "in widths if under 1, otherwise in pixels.");
    parameters.optional("height_shift_range", height_shift, "The same, in heights.");
    parameters.optional("brightness_range", brightness,
                        "Factors, for values that are first cut to whole numbers up to 255.",
                        at_least(0));
    parameters.optional("shear_range", shear, "Degrees either way.", at_least(0));
    parameters.optional(
        "zoom_range", zoom,
        "(low, high), or z for (1 - z, 1 + z), drawn for each axis. Over 1 shrinks.");
    parameters.optional("channel_shift_range", channel_shift,
                        "The most that is added or taken away, within the image's own range.",
                        at_least(0));
    parameters.optional("horizontal_flip", horizontal_flip, "Mirror half of the images.");
    parameters.optional("vertical_flip", vertical_flip, "Turn half of the images upside down.");
    warping.declare(parameters);
  }

  void check() const {
    if (zoom.empty() || zoom.size() > 2) {
      fail(ErrorKind::argument, "KerasAugment: zoom_range must be 1 or 2 numbers; got {}.",
           zoom.size());
    }
  }

  static void infer(const ImageForm& /*input*/, ImageForm& output) {
    output.dtype = DType::float32;
  }

  // Every value is drawn, used or not, so that a mask with fewer changes moves with its image.
  KerasChange draw_change(Rng& rng, Size size) const {
    const Interval zooms =
        zoom.size() == 1 ? Interval{1 - zoom[0], 1 + zoom[0]} : Interval{zoom[0], zoom[1]};
    return {.motion = {.theta = rng.uniform(-rotation, rotation),
                       .tx = height_shift.draw(rng, size.height),
                       .ty = width_shift.draw(rng, size.width),
                       .shear = rng.uniform(-shear, shear),
                       .zx = draw(rng, zooms),
                       .zy = draw(rng, zooms)},
            .flips = {.flip_x = rng.chance(0.5) && horizontal_flip,
                      .flip_y = rng.chance(0.5) && vertical_flip}};
  }

  void plan(Rng& rng, Program& program) const {
    const KerasChange change = draw_change(rng, program.size());
    warping.warp(program, change.motion);
    program.orient(change.flips);
    const auto intensity = static_cast<float>(rng.uniform(-channel_shift, channel_shift));
    if (channel_shift > 0) {
      program.convert({DType::float32, program.output().white});
      program.append(Tone{Curve::shift, intensity});
    }
    if (brightness) brighten(program, static_cast<float>(draw(rng, *brightness)));
    program.convert({DType::float32, program.output().white});
  }

  static void brighten(Program& program, float factor) {
    // Rounds down, but not a whole number that a warp's arithmetic has left a hair short.
    constexpr float kToFloor = -0.499F;
    if (program.output().dtype != DType::uint8) {
      program.convert({DType::uint8, 255, PerChannel::all(1), PerChannel::all(kToFloor)});
    }
    program.append(Tone{Curve::brightness, factor});
  }
};

// A flow that warps with SciPy uses this to stay aligned with one that uses KerasAugment.
struct KerasDraws {
  KerasAugment augment;
  size_t image = 0;
  size_t draws = 0;

  void declare(Parameters& parameters) {
    augment.declare(parameters);
    parameters.doc(
        "Adds the field `draws`, and leaves the image as it is.\n\n"
        "It holds the theta, tx, ty, shear, zx, zy, flip_horizontal and flip_vertical that "
        "`KerasAugment` would draw in this place, for a function of your own to apply.");
  }

  void check() const { augment.check(); }

  void bind(Binding& binding) {
    image = binding.read(binding.single_field("image"));
    draws = binding.add({"draws", FieldKind::array});
  }

  void apply(Rng& rng, Sample& sample) const {
    const auto [motion, flips] = augment.draw_change(rng, sample.program(image).size());
    const auto [theta, tx, ty, shear, zx, zy] = motion;
    const std::array values = {
        theta, tx, ty, shear, zx, zy, flips.flip_x ? 1.0 : 0.0, flips.flip_y ? 1.0 : 0.0};
    sample.fields[draws].tensor =
        Tensor::copy_of(DType::float64, {std::ssize(values)}, values.data());
  }
};

struct KerasWarp {
  static constexpr ImageEffect kEffect = ImageEffect::moves;

  KerasMotion motion;
  KerasWarping warping;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Warps as Keras's `apply_affine_transform` does: `KerasAugment` with fixed parameters.");
    parameters.optional("theta", motion.theta, "The rotation in degrees.");
    parameters.optional("tx", motion.tx, "The shift along the first coordinate.");
    parameters.optional("ty", motion.ty, "The shift along the second.");
    parameters.optional("shear", motion.shear, "The shear in degrees.");
    parameters.optional("zx", motion.zx, "The zoom along the first coordinate.");
    parameters.optional("zy", motion.zy, "The zoom along the second.");
    warping.declare(parameters);
  }

  static void infer(const ImageForm& /*input*/, ImageForm& output) { output.dtype.reset(); }

  void plan(Program& program) const { warping.warp(program, motion); }
};

STOKER_OP(KerasAugment);
STOKER_OP(KerasDraws);
STOKER_OP(KerasWarp);

}  // namespace
}  // namespace stoker
