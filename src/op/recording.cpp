#include "op/recording.h"

#include <map>

#include "op/image/color/steps.h"

namespace stoker {

STOKER_NAMES(Arithmetic, "own", "pillow", "torch", "opencv")
STOKER_NAMES(Library, "pillow", "torch", "opencv", "torch_v2")
STOKER_NAMES(ChangeColorSpace::Space, "pillow_hsv", "opencv_hsv", "lab")

namespace {

// Reads a step's arguments in order. Braces, unlike parentheses, evaluate their items in order too.
class StepReader {
 public:
  StepReader(Program& program, const Value& step) : program_(program), step_(step) {
    require(step.list() != nullptr);
  }

  void require(bool condition) const {
    if (!condition)
      fail(ErrorKind::argument, "the recorded step {} is not valid.", step_.to_string());
  }

  void require_bytes() const {
    const ImageType& type = program_.output();
    require(type.dtype == DType::uint8 && (type.channels == 1 || type.channels == 3));
  }

  void require_rgb() const {
    require(program_.output().dtype == DType::uint8 && program_.output().channels == 3);
  }

  template <class T>
  T next() {
    T value{};
    require(read_ < step_.list()->size() && Argument<T>::parse((*step_.list())[read_++], value));
    return value;
  }

  float real() { return static_cast<float>(next<double>()); }
  Size size() { return {next<int>(), next<int>()}; }
  Rect rect() { return {next<int>(), next<int>(), next<int>(), next<int>()}; }
  PerChannel color() { return next<ChannelValues>().for_image(program_, "a recorded colour"); }
  Border border() { return {next<BorderMode>(), color()}; }

  Rect rect_inside() {
    const Rect area = rect();
    require(intersection(area, Rect::whole(program_.size())) == area);
    return area;
  }

  Matrix matrix() {
    const auto entries = next<std::vector<double>>();
    require(entries.size() == 9);
    Matrix result;
    for (size_t i = 0; i < 9; ++i) result.m[i / 3][i % 3] = entries[i];
    return result;
  }

  Attachment floats(int64_t count) {
    const auto data = next<Tensor>();
    require(static_cast<int64_t>(data.size_in_bytes()) == count * int64_t{sizeof(float)});
    return program_.attach(data);
  }

 private:
  Program& program_;
  const Value& step_;
  size_t read_ = 0;
};

// torch gives an axis's weights as many bits as the largest of them leaves room for in an int16.
int torch_weight_bits(const Resample& resample, const ResampleAxis& axis, int length) {
  double largest = 0;
  for (int i = 0; i < length; ++i) {
    const ExactTaps taps(resample, axis, i);
    for (int tap = 0; tap < taps.count(); ++tap) largest = std::max(largest, taps.share(tap));
  }
  int bits = 0;
  while (bits < kPillowWeightBits && 0.5 + largest * (2 << bits) < 1 << 15) ++bits;
  return bits;
}

void append_resize(Program& program, StepReader& step) {
  const Size from = program.size();
  const Size to = step.size();
  step.require(to.width > 0 && to.height > 0);
  Resample resample{to,
                    ResampleAxis::between(from.width, to.width),
                    ResampleAxis::between(from.height, to.height),
                    step.next<Filter>(),
                    step.next<bool>(),
                    step.next<Arithmetic>()};
  if (resample.is_exact()) {
    step.require_bytes();
    step.require(resample.filter != Filter::nearest);
  }
  if (resample.arithmetic == Arithmetic::torch) {
    resample.x.weight_bits = torch_weight_bits(resample, resample.x, to.width);
    resample.y.weight_bits = torch_weight_bits(resample, resample.y, to.height);
  } else if (resample.arithmetic == Arithmetic::opencv) {
    step.require(resample.filter == Filter::bilinear);
    resample.x.scale = 1 / (static_cast<double>(to.width) / from.width);
    resample.y.scale = 1 / (static_cast<double>(to.height) / from.height);
  }
  program.append(resample);
}

void append_convolution(Program& program, StepReader& step) {
  const Size kernel = step.size();
  const bool is_separable = step.next<bool>();
  step.require(kernel.width > 0 && kernel.height > 0);
  program.append(Convolve{step.floats(is_separable ? kernel.width + kernel.height : kernel.area()),
                          kernel,
                          is_separable,
                          {step.next<BorderMode>()},
                          step.real(),
                          step.next<bool>()});
}

using AppendStep = void (*)(Program& program, StepReader& step);

template <Curve kCurve>
void append_tone(Program& program, StepReader& step) {
  program.append(Tone{kCurve, step.real()});
}

const std::map<std::string, AppendStep>& steps_by_name() {
  static const std::map<std::string, AppendStep> steps = {
      {"crop", [](Program& program, StepReader& step) { program.crop(step.rect_inside()); }},
      {"pad",
       [](Program& program, StepReader& step) {
         const Rect area = step.rect();
         program.crop(area, step.border());
       }},
      {"orient",
       [](Program& program, StepReader& step) {
         program.orient({step.next<bool>(), step.next<bool>(), step.next<bool>()});
       }},
      {"resize", append_resize},
      {"warp",
       [](Program& program, StepReader& step) {
         program.append(
             Warp{step.matrix(), step.size(), step.next<Interpolation>(), step.border()});
       }},
      {"pillow_warp",
       [](Program& program, StepReader& step) {
         step.require_bytes();
         program.append(
             PillowWarp{step.matrix(), step.size(), step.next<Interpolation>(), step.color()});
       }},
      {"torch_warp",
       [](Program& program, StepReader& step) {
         step.require(program.output().channels <= 3);
         program.append(TorchWarp{step.matrix(), step.size(), step.next<bool>(), step.next<bool>(),
                                  step.next<bool>(), step.next<bool>(), step.color()});
       }},
      {"displace",
       [](Program& program, StepReader& step) {
         const Size grid = program.size();
         program.append(
             Displace{step.floats(2 * grid.area()), grid, Interpolation::bilinear, step.border()});
       }},
      {"lookup",
       [](Program& program, StepReader& step) {
         step.require_bytes();
         program.append(Lookup{step.floats(int64_t{Lookup::kEntries} * program.output().channels),
                               step.next<DType>(), step.real()});
       }},
      {"convert",
       [](Program& program, StepReader& step) {
         program.convert({step.next<DType>(), step.real(), step.color(), step.color()});
       }},
      {"fill",
       [](Program& program, StepReader& step) {
         const Rect area = step.rect_inside();
         program.fill(area, step.color());
       }},
      {"paste",
       [](Program& program, StepReader& step) {
         const Rect area = step.rect_inside();
         program.append(Paste{area, step.floats(area.size().area() * program.output().channels)});
       }},
      {"brightness", append_tone<Curve::brightness>},
      {"contrast", append_tone<Curve::contrast>},
      {"autocontrast", append_tone<Curve::autocontrast>},
      {"torch_autocontrast", append_tone<Curve::torch_autocontrast>},
      {"torch_v2_autocontrast", append_tone<Curve::torch_v2_autocontrast>},
      {"equalize", append_tone<Curve::equalize>},
      {"saturate", [](Program& program, StepReader& step) { program.saturate(step.real()); }},
      {"turn_hue", [](Program& program, StepReader& step) { program.change_hsv({step.real()}); }},
      {"gray_blend",
       [](Program& program, StepReader& step) {
         step.require_bytes();
         const GrayBlend blend{step.next<Library>(), step.next<double>(), step.next<int>(),
                               step.next<bool>()};
         step.require(blend.channels == 1 || blend.channels == 3);
         program.append(blend);
       }},
      {"color_space",
       [](Program& program, StepReader& step) {
         step.require_rgb();
         const auto space = step.next<ChangeColorSpace::Space>();
         program.append(ChangeColorSpace::of(space, step.next<bool>()));
       }},
      {"torch_hue",
       [](Program& program, StepReader& step) {
         step.require_rgb();
         program.append(TorchHue{step.real(), step.next<bool>()});
       }},
      {"permute",
       [](Program& program, StepReader& step) {
         step.require_rgb();
         program.append(PermuteChannels{{step.next<int>(), step.next<int>(), step.next<int>()}});
       }},
      {"clahe",
       [](Program& program, StepReader& step) {
         step.require_bytes();
         const Clahe clahe{step.size(), step.next<double>()};
         step.require(clahe.tiles.width > 0 && clahe.tiles.height > 0);
         equalize_locally(program, clahe);
       }},
      {"sharpen",
       [](Program& program, StepReader& step) {
         step.require_bytes();
         program.append(Sharpen{step.next<double>(), true, step.next<Library>()});
       }},
      {"convolve", append_convolution},
      {"median",
       [](Program& program, StepReader& step) {
         const int side = step.next<int>();
         step.require(side % 2 == 1 && side <= Median::kLargestSide);
         program.append(Median{side});
       }},
      {"box_blur",
       [](Program& program, StepReader& step) {
         step.require_bytes();
         const float radius = step.real();
         step.require(radius >= 0 && radius <= BoxBlur::kLargestRadius);
         program.append(BoxBlur::of(radius, step.next<bool>()));
       }},
      {"pillow_gaussian_blur",
       [](Program& program, StepReader& step) {
         step.require_bytes();
         const float sigma = step.real();
         step.require(sigma >= 0 && sigma <= BoxBlur::kLargestRadius);
         const BoxBlur box = BoxBlur::of(pillow_box_radius(sigma), step.next<bool>());
         for (int pass = 0; pass < kPillowBoxPasses; ++pass) program.append(box);
       }},
  };
  return steps;
}

std::shared_ptr<RecordedImage> opened(Field field, const DecodeOptions& options) {
  const Schema schema{{{.name = "image", .kind = FieldKind::image, .decode = options}}};
  Sample sample{&schema, {std::move(field)}};
  return RecordedImage::of_field(sample, 0);
}

}  // namespace

std::shared_ptr<RecordedImage> RecordedImage::of_file(Tensor file, int channels) {
  Field field{};
  field.add_file(std::move(file));
  // The library that opened the file has applied its own limit.
  return opened(std::move(field), {.color = channels == 1 ? Color::gray : Color::rgb,
                                   .exif = false,
                                   .max_pixels = INT64_MAX,
                                   .reduced_decoding = std::nullopt});
}

std::shared_ptr<RecordedImage> RecordedImage::of_pixels(Tensor pixels) {
  return opened({std::move(pixels)}, {});
}

std::shared_ptr<RecordedImage> RecordedImage::of_field(Sample& sample, size_t field) {
  sample.program(field);
  auto image = std::make_shared<RecordedImage>();
  image->field = sample.fields[field];
  image->spec = sample.schema->fields[field];
  return image;
}

Value RecordedImage::call(const List& /*arguments*/) const {
  fail(ErrorKind::usage, "'{}' is an image, and not a function.", name());
}

void append_steps(Program& program, const List& steps) {
  for (const Value& each : steps) {
    StepReader step(program, each);
    const auto found = steps_by_name().find(step.next<std::string>());
    step.require(found != steps_by_name().end());
    found->second(program, step);
  }
}

}  // namespace stoker
