#include "op/arguments.h"

namespace stoker {
namespace {

struct Convolution {
  static constexpr ImageEffect kEffect = ImageEffect::edits;
  static constexpr size_t kLongestSide = 255;

  std::vector<std::vector<double>> kernel;
  double offset = 0;
  Padding padding{.mode = Padding::Mode::reflect};

  void declare(Parameters& parameters) {
    parameters.doc(
        "Replaces each value with a weighted sum of its neighbours, as OpenCV's `filter2D` "
        "does.\n\n"
        "The kernel's middle lies on the pixel. The kernel is not flipped, and not divided by its "
        "sum. An image of integers is rounded and clipped.");
    parameters.required("kernel", kernel, "Rows of weights; up to 255 each way.");
    parameters.optional("offset", offset, "Added to each sum.");
    padding.declare(parameters);
  }

  void check() const {
    const auto is_wrong = [&](const std::vector<double>& row) {
      return row.empty() || row.size() > kLongestSide || row.size() != kernel.front().size();
    };
    if (kernel.empty() || kernel.size() > kLongestSide || std::ranges::any_of(kernel, is_wrong)) {
      fail(ErrorKind::argument,
           "Convolution: kernel must be rows of equal length, with 1 to {} weights each way.",
           kLongestSide);
    }
  }

  void plan(Program& program) const {
    std::vector<float> weights;
    for (const std::vector<double>& row : kernel)
      weights.insert(weights.end(), row.begin(), row.end());
    const Size size{static_cast<int>(kernel.front().size()), static_cast<int>(kernel.size())};
    program.append(Convolve{program.attach(weights), size, false, padding.border(program),
                            static_cast<float>(offset)});
  }
};

STOKER_OP(Convolution);

}  // namespace
}  // namespace stoker
