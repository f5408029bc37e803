#include <algorithm>
#include <array>

#include "base/normal_draws.h"
#include "op/array/reals.h"

namespace stoker {
namespace {

struct AddNoise {
  std::vector<double> deviations;
  std::vector<int64_t> steps;
  bool interpolate = false;
  std::vector<std::string> names;
  std::vector<size_t> fields;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Adds Gaussian noise to an array, on a schedule by training step.\n\n"
        "`out = in + N(0, std)`. With `steps`, `std[i]` holds from batch number `steps[i]` on, "
        "counted over all epochs, and before the first there is no noise. The result is float32, "
        "or float64 if the array is.");
    parameters.required("std", deviations, "One number, or one for each of `steps`.", at_least(0));
    parameters.optional("steps", steps, "Where each `std` begins.", at_least(0));
    parameters.optional("interpolate", interpolate, "Go from one `std` to the next in a line.");
    parameters.optional("fields", names, "By default the first field of arrays.");
  }

  void check() const {
    if (deviations.size() != std::max<size_t>(steps.size(), 1)) {
      fail(ErrorKind::argument, "AddNoise: std has {} values, but steps has {}.", deviations.size(),
           steps.size());
    }
    const auto fall = std::ranges::adjacent_find(steps, std::greater_equal<>());
    if (fall != steps.end()) {
      fail(ErrorKind::argument, "AddNoise: steps must rise, but {} follows {}.", fall[1], fall[0]);
    }
  }

  void bind(Binding& binding) { fields = bind_reals(binding, names); }

  double deviation_at(int64_t step) const {
    if (steps.empty()) return deviations.front();
    const auto next = std::ranges::upper_bound(steps, step) - steps.begin();
    if (next == 0) return 0;
    if (!interpolate || next == std::ssize(steps)) return deviations[next - 1];
    const double share = static_cast<double>(step - steps[next - 1]) /
                         static_cast<double>(steps[next] - steps[next - 1]);
    return deviations[next - 1] + share * (deviations[next] - deviations[next - 1]);
  }

  void apply(Rng& rng, Sample& sample) const {
    const double deviation = deviation_at(sample.step);
    for (const size_t field : fields) {
      Tensor& values = sample.fields[field].tensor;
      if (deviation == 0) {
        values = as_reals(values);
        continue;
      }
      compute_reals(sample, field, [&]<class T>(const T* in, T* out, int64_t count) {
        std::array<float, 1024> noise;
        for (int64_t first = 0; first < count; first += std::ssize(noise)) {
          const int64_t run = std::min<int64_t>(std::ssize(noise), count - first);
          draw_normals(rng, std::span(noise).first(static_cast<size_t>(run)));
          fill_by_blocks(out + first, run,
                         [&, x = in + first, by = static_cast<T>(deviation)](int64_t i) {
                           return x[i] + by * noise[i];
                         });
        }
      });
    }
  }
};

STOKER_OP(AddNoise);

}  // namespace
}  // namespace stoker
