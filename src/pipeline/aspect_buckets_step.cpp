// Sorts images into buckets by their aspect ratio, and fits each to its bucket's size.
#include <algorithm>
#include <cmath>

#include "base/system/system.h"
#include "op/arguments.h"
#include "order/unmixed_batches.h"
#include "pipeline/metadata.h"
#include "source/scan.h"

namespace stoker {
namespace {

constexpr size_t kMostSizes = 4096;

enum class BucketCrop : uint8_t { random, center };
STOKER_NAMES(BucketCrop, "random", "center")

double aspect_ratio(Size size) { return static_cast<double>(size.width) / size.height; }

// For each shorter side, the longest other side that keeps within the square's area.
std::vector<Size> sizes_within(int resolution, int step, double max_ratio) {
  std::vector<Size> sizes;
  for (int shorter = resolution / step * step; shorter > 0; shorter -= step) {
    const int64_t longer = int64_t{resolution} * resolution / shorter / step * step;
    if (static_cast<double>(longer) > max_ratio * shorter || longer > kMaxSide) break;
    sizes.push_back({static_cast<int>(longer), shorter});
    if (longer > shorter) sizes.push_back({shorter, static_cast<int>(longer)});
  }
  // A resolution that is no multiple of the step would otherwise have no square.
  const Size square{resolution / step * step, resolution / step * step};
  if (square.area() > 0 && !is_among(square, sizes)) sizes.push_back(square);
  return sizes;
}

// The size with the nearest ratio, by their quotient, is the one that crops away the least.
class NearestSize {
 public:
  explicit NearestSize(const std::vector<Size>& sizes)
      : logarithms_(mapped(sizes, [](Size size) { return std::log(aspect_ratio(size)); })) {}

  int64_t operator()(double ratio) const {
    const auto distance = [own = std::log(ratio)](double other) { return std::abs(other - own); };
    return std::ranges::min_element(logarithms_, {}, distance) - logarithms_.begin();
  }

 private:
  std::vector<double> logarithms_;
};

// Finds the buckets of a source's images from their headers. A bad file is put in the fullest
// bucket, and is reported when it is loaded, as `on_error` says.
class BucketSurvey {
 public:
  BucketSurvey(const Source& source, size_t field, std::span<const int64_t> samples)
      : source_(source), field_(field), samples_(samples), bucket_of_(samples.size(), kBad) {}

  std::vector<int64_t> sort_into(const std::vector<Size>& sizes) && {
    const NearestSize nearest(sizes);
    visit(samples_, [&](size_t row, Sample& sample) {
      const Size size = sample.program(field_).size();
      if (size.area() > 0) bucket_of_[row] = nearest(aspect_ratio(size));
    });
    // A bad sample can be replaced only from its own bucket, so each bucket needs a good one.
    std::vector<int64_t> counts(sizes.size());
    for (size_t row = 0; row < samples_.size(); ++row) {
      int64_t& bucket = bucket_of_[row];
      if (bucket != kBad && counts[bucket] == 0 && !decodes(row)) bucket = kBad;
      if (bucket != kBad) ++counts[bucket];
    }
    std::ranges::replace(bucket_of_, kBad, std::ranges::max_element(counts) - counts.begin());
    return std::move(bucket_of_);
  }

 private:
  static constexpr int64_t kBad = -1;

  struct Discarding final : RowSink {
    void accept(const ImageView& /*strip*/, int /*first_row*/) override {}
  };

  // Other errors may be one rank's alone, and the ranks must agree on the buckets.
  void visit(std::span<const int64_t> samples,
             const std::function<void(size_t, Sample&)>& look) const {
    ScanOptions options{"reading each image's size",
                        std::vector<bool>(source_.schema().fields.size()),
                        source_.calls_host() ? 1 : default_thread_count()};
    options.wanted[field_] = true;
    scan(source_, samples, options, [&](ScanPart& part) {
      while (part.next()) {
        try {
          look(part.row(), part.read());
        } catch (const Error& error) {
          if (error.kind() != ErrorKind::decode && error.kind() != ErrorKind::not_found) throw;
        }
      }
    });
  }

  bool decodes(size_t row) const {
    bool is_good = false;
    visit(samples_.subspan(row, 1), [&](size_t /*row*/, Sample& sample) {
      if (const std::shared_ptr<Deferred> file = sample.fields[field_].deferred) {
        const DecodeOptions& options = source_.schema().fields[field_].decode;
        Decoder decoder;
        Discarding sink;
        file->decode(0, file->plan(0, sample.program(field_), options, 0).decode, decoder, sink);
      }
      is_good = true;
    });
    return is_good;
  }

  const Source& source_;
  size_t field_;
  std::span<const int64_t> samples_;
  std::vector<int64_t> bucket_of_;
};

struct AspectBucketsStep {
  int size = 1;
  int resolution = 1024;
  int step = 64;
  double max_ratio = 4;
  std::optional<List> sizes;
  Value by;
  BucketCrop crop = BucketCrop::random;
  Resizing resizing{Filter::bicubic};
  bool drop_last = false;
  std::optional<int64_t> seed;

  void declare(Parameters& parameters) {
    parameters.required("size", size, "Samples a batch, for one rank.", between(1, 1 << 28));
    parameters.optional("resolution", resolution, "The side of the square bucket.", kSide);
    parameters.optional("multiple_of", step, "Every side is a multiple of this.", kSide);
    parameters.optional("max_ratio", max_ratio, "Of a longer side to a shorter.", at_least(1));
    parameters.optional("sizes", sizes, "Or else each bucket's (height, width).");
    parameters.optional("by", by, "Each width over its height; None reads the files' headers.");
    parameters.optional("crop", crop, "The part to keep of an image that covers its bucket.");
    resizing.declare_interpolation(parameters);
    parameters.optional("drop_last", drop_last, "Leave out what each bucket has left over.");
    parameters.optional("seed", seed, "Of the order and the ops; None keeps the pipeline's.");
  }

  std::vector<Size> listed_sizes() const {
    return mapped(*sizes, [](const Value& pair) {
      Size found;
      if (items_of(pair).size() != 2 || !Argument<Size>::parse(pair, found) ||
          std::min(found.width, found.height) < 1 ||
          std::max(found.width, found.height) > kMaxSide) {
        fail(ErrorKind::argument,
             "aspect_buckets: each of sizes must be (height, width), from 1 to {}; got {}.",
             with_commas(kMaxSide), pair.to_string());
      }
      return found;
    });
  }

  std::vector<Size> bucket_sizes() const {
    if (!sizes && step > resolution) {
      fail(ErrorKind::argument, "aspect_buckets: multiple_of, {}, is more than the resolution, {}.",
           step, resolution);
    }
    std::vector<Size> found = sizes ? listed_sizes() : sizes_within(resolution, step, max_ratio);
    if (found.empty() || found.size() > kMostSizes) {
      fail(ErrorKind::argument, "aspect_buckets: there must be 1 to {} sizes; got {}.",
           with_commas(kMostSizes), with_commas(std::ssize(found)));
    }
    for (auto one = found.begin(); one != found.end(); ++one) {
      const auto twin = std::ranges::find(found.begin(), one, aspect_ratio(*one), aspect_ratio);
      if (twin == one) continue;
      fail(ErrorKind::argument,
           "aspect_buckets: the sizes ({}, {}) and ({}, {}) have one aspect ratio, so no image "
           "would get the second.",
           twin->height, twin->width, one->height, one->width);
    }
    return found;
  }

  std::vector<int64_t> buckets_of(const PipelineSpec& spec, const std::vector<int64_t>& samples,
                                  const std::vector<Size>& targets) const {
    if (!by.is_null()) {
      const Metadata given(spec, by, samples, "aspect_buckets");
      const std::vector<double> ratios = given.finite_numbers();
      for (size_t i = 0; i < ratios.size(); ++i) {
        if (ratios[i] <= 0) given.refuse(i, "expected a width over a height, which is above 0");
      }
      return mapped(ratios, NearestSize(targets));
    }
    const auto image = position_of(true, spec.source->schema().fields, &FieldSpec::is_image);
    if (!image) fail(ErrorKind::argument, "aspect_buckets: the source has no images.");
    if (const FieldSpec& field = spec.schema.fields[*image]; !field.reshaped_by.empty()) {
      fail(ErrorKind::argument,
           "aspect_buckets() sorts images before any op runs, but {} may change the shape of '{}'. "
           "Put aspect_buckets() before map(), or give the new aspect ratios as by=.",
           field.reshaped_by, field.name);
    }
    return BucketSurvey(*spec.source, *image, samples).sort_into(targets);
  }

  // The map() is not recorded as a step, since replaying this step repeats it.
  void add_fitting(PipelineSpec& spec, const std::vector<Size>& targets,
                   const Tensor& buckets) const {
    const Value op = Dict{{"op", "FitToBucket"},
                          {"sizes", Argument<std::vector<Size>>::dump(targets)},
                          {"buckets", buckets},
                          {"center", crop == BucketCrop::center},
                          {"interpolation", Argument<Filter>::dump(resizing.filter)}};
    Tagged map{"map", {{"ops", List{op}}}};
    Registry<StepKind>::all().find(map.name).apply(map, spec);
  }

  void apply(PipelineSpec& spec) const {
    if (spec.batch_size && !spec.order_sets_batches) {
      fail(ErrorKind::argument,
           "aspect_buckets makes the batches itself; remove the batch({}) before it.",
           *spec.batch_size);
    }
    const std::vector<int64_t> samples = distinct_samples(spec, "aspect_buckets");
    const std::vector<Size> targets = bucket_sizes();
    const std::vector<int64_t> bucket_of = buckets_of(spec, samples, targets);

    const Tensor by_index = Tensor::allocate(DType::uint16, {spec.source->size()});
    std::fill_n(by_index.as<uint16_t>(), spec.source->size(), 0);
    for (size_t i = 0; i < samples.size(); ++i) {
      by_index.as<uint16_t>()[samples[i]] = static_cast<uint16_t>(bucket_of[i]);
    }
    add_fitting(spec, targets, by_index);

    spec.seed = seed.value_or(spec.seed);
    UnmixedBatches batches =
        unmixed_batches({samples, bucket_of, std::ssize(targets)}, size, drop_last, spec.seed);
    if (batches.order->size() == 0 && !samples.empty()) {
      fail(ErrorKind::argument,
           "aspect_buckets: no bucket fills a batch of {}, so drop_last leaves out all {} samples.",
           size, with_commas(std::ssize(samples)));
    }
    spec.order = batches.order;
    spec.batch_starts = std::make_shared<const std::vector<int64_t>>(std::move(batches.starts));
    spec.batch_size = size;
    spec.is_shuffled = spec.order_sets_batches = true;
  }
};

STOKER_STEP("aspect_buckets", AspectBucketsStep);

}  // namespace
}  // namespace stoker
