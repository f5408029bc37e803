#include "image/cpu/reference.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace stoker {
namespace {

template <class Visit>
void for_each_position(Size size, Visit visit) {
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) visit(x, y);
  }
}

template <class Kind>
void evaluate_all(const Kind& primitive, const Pixels& input, const ImageType& type,
                  std::byte* destination) {
  int64_t index = 0;
  PerChannel pixel;
  for_each_position(type.size, [&](int x, int y) {
    evaluate(primitive, input, x, y, pixel.values);
    for (int c = 0; c < type.channels; ++c)
      store_element(destination, type.dtype, index++, pixel[c]);
  });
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

template <class Read>
float mean_over(Size size, Read read) {
  double sum = 0;
  for_each_position(size, [&](int x, int y) { sum += read(x, y); });
  return static_cast<float>(sum / static_cast<double>(size.area()));
}

}  // namespace

void measure_reference(Statistic statistic, const Pixels& image, Statistics& statistics) {
  const Size size = image.type.size;
  if (statistic == Statistic::mean_gray) {
    statistics.mean_gray = mean_over(size, [&](int x, int y) { return gray_at(image, x, y); });
  }
  for (int c = 0; c < image.type.channels; ++c) {
    if (statistic == Statistic::mean) {
      statistics.mean[c] = mean_over(size, [&](int x, int y) { return image.at(x, y, c); });
    } else if (statistic == Statistic::range) {
      statistics.low[c] = statistics.high[c] = image.at(0, 0, c);
      for_each_position(size, [&](int x, int y) {
        statistics.low[c] = std::min(statistics.low[c], image.at(x, y, c));
        statistics.high[c] = std::max(statistics.high[c], image.at(x, y, c));
      });
    } else if (statistic == Statistic::equalized) {
      std::array<uint32_t, kLevels> histogram{};
      for_each_position(size, [&](int x, int y) {
        ++histogram[static_cast<size_t>(level_of(image.at(x, y, c), image.type))];
      });
      equalization_table(histogram.data(), statistics.equalized[c]);
    }
  }
}

void run_reference_instruction(const Instruction& instruction, const ImageView& input,
                               std::byte* destination) {
  Statistics statistics;
  const Pixels pixels{instruction.input, input.data, input.stride, &statistics};
  if (const auto* tone = std::get_if<Tone>(&instruction.primitive)) {
    measure_reference(statistic_for(*tone), pixels, statistics);
  }
  if (const auto* blend = std::get_if<GrayBlend>(&instruction.primitive);
      blend && blend->from_mean) {
    statistics.mean_gray =
        mean_over(input.size, [&](int x, int y) { return gray_at(blend->library, pixels, x, y); });
  }
  std::vector<uint8_t> tile_tables;
  if (const auto* clahe = std::get_if<Clahe>(&instruction.primitive)) {
    tile_tables = measure_tiles(*clahe, pixels);
    statistics.tile_tables = tile_tables.data();
  }
  std::visit([&](const auto& each) { evaluate_all(each, pixels, instruction.output, destination); },
             instruction.primitive);
}

void run_reference(const Program& program, const ImageView& input, std::byte* destination) {
  std::vector<std::byte> storage;
  ImageView image = input;
  for (const Instruction& instruction : program.instructions()) {
    std::vector<std::byte> result(instruction.output.bytes());
    run_reference_instruction(instruction, image, result.data());
    storage = std::move(result);
    image = instruction.output.view(storage.data());
  }
  write_in_layout(image, program.layout(), destination);
}

}  // namespace stoker
