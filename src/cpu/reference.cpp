#include "cpu/reference.h"

#include <cstring>
#include <vector>

namespace stoker {
namespace {

template <class Kind>
void evaluate_all(const Kind& primitive, const Pixels& input, const ImageType& type,
                  std::byte* destination) {
  int64_t index = 0;
  PerChannel pixel;
  for (int y = 0; y < type.size.height; ++y) {
    for (int x = 0; x < type.size.width; ++x) {
      evaluate(primitive, input, x, y, pixel.values);
      for (int c = 0; c < type.channels; ++c) {
        store_element(destination, type.dtype, index++, pixel[c]);
      }
    }
  }
}

void write_in_layout(const ImageView& image, Layout layout, std::byte* destination) {
  const size_t element = size_of(image.dtype);
  int64_t pixel = 0;
  for (int y = 0; y < image.size.height; ++y) {
    const std::byte* source = image.row(y);
    for (int x = 0; x < image.size.width; ++x, ++pixel) {
      for (int c = 0; c < image.channels; ++c, source += element) {
        const int64_t index =
            layout == Layout::nchw ? c * image.size.area() + pixel : pixel * image.channels + c;
        std::memcpy(destination + static_cast<size_t>(index) * element, source, element);
      }
    }
  }
}

}  // namespace

void run_reference_step(const Step& step, const ImageView& input, std::byte* destination) {
  const Pixels pixels{step.input, input.data, input.stride};
  std::visit([&](const auto& each) { evaluate_all(each, pixels, step.output, destination); },
             step.primitive);
}

void run_reference(const Program& program, const ImageView& input, std::byte* destination) {
  std::vector<std::byte> storage;
  ImageView image = input;
  for (const Step& step : program.steps()) {
    std::vector<std::byte> result(step.output.bytes());
    run_reference_step(step, image, result.data());
    storage = std::move(result);
    image = step.output.view(storage.data());
  }
  write_in_layout(image, program.layout(), destination);
}

}  // namespace stoker
