#include <algorithm>

#include "op/array/reals.h"

namespace stoker {
namespace {

// The mean is split in two so that float32 keeps the digits of values far from zero.
template <class T>
struct ColumnScaling {
  std::vector<T> mean;
  std::vector<T> mean_rest;
  std::vector<T> scale;

  // Few columns are repeated, to give the loop something to vectorise.
  void fill(const std::vector<double>& means, const std::vector<double>& deviations) {
    const size_t columns = std::max(means.size(), deviations.size());
    for (size_t i = 0; i < (255 / columns + 1) * columns; ++i) {
      const double deviation = deviations[i % deviations.size()];
      mean.push_back(static_cast<T>(means[i % means.size()]));
      mean_rest.push_back(static_cast<T>(means[i % means.size()] - mean.back()));
      scale.push_back(static_cast<T>(deviation > 0 ? 1 / deviation : 1));
    }
  }

  void apply(const T* in, T* out, int64_t count) const {
    for (int64_t first = 0; first < count; first += std::ssize(mean)) {
      const int64_t run = std::min<int64_t>(std::ssize(mean), count - first);
      fill_by_blocks(out + first, run,
                     [x = in + first, high = mean.data(), low = mean_rest.data(),
                      by = scale.data()](int64_t i) { return (x[i] - high[i] - low[i]) * by[i]; });
    }
  }
};

struct Standardize {
  std::vector<double> mean;
  std::vector<double> deviation;
  std::vector<std::string> names;

  std::vector<size_t> fields;
  std::tuple<ColumnScaling<float>, ColumnScaling<double>> scalings;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Centres and scales each column of an array.\n\n"
        "`out = (in - mean) / std` along the last axis; a column whose `std` is 0 is only centred. "
        "The result is float32, or float64 if the array is. `pipe.statistics()` measures both.");
    parameters.required("mean", mean, "One number, or one for each column.");
    parameters.required("std", deviation, "Likewise.", at_least(0));
    parameters.optional("fields", names, "By default the first field of arrays.");
  }

  void check() const {
    if (mean.empty() || deviation.empty() ||
        (mean.size() != deviation.size() && mean.size() != 1 && deviation.size() != 1)) {
      fail(ErrorKind::argument, "Standardize: mean has {} values, but std has {}.", mean.size(),
           deviation.size());
    }
  }

  void bind(Binding& binding) {
    fields = bind_reals(binding, names);
    std::get<0>(scalings).fill(mean, deviation);
    std::get<1>(scalings).fill(mean, deviation);
  }

  void apply(Sample& sample) const {
    const int64_t columns = std::max(std::ssize(mean), std::ssize(deviation));
    for (const size_t field : fields) {
      const Shape& shape = sample.fields[field].tensor.shape;
      if (columns > 1 && (shape.rank() == 0 || shape[shape.rank() - 1] != columns)) {
        fail(ErrorKind::shape, "Standardize has statistics of {} columns, but '{}' has shape {}.",
             columns, sample.schema->fields[field].name, shape.to_string());
      }
      compute_reals(sample, field, [this]<class T>(const T* in, T* out, int64_t count) {
        std::get<ColumnScaling<T>>(scalings).apply(in, out, count);
      });
    }
  }
};

STOKER_OP(Standardize);

}  // namespace
}  // namespace stoker
