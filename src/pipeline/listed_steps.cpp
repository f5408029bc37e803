// The steps that spell out an order: a list of samples, and copies of each sample.
#include "base/text.h"
#include "pipeline/pipeline_spec.h"

namespace stoker {
namespace {

struct ListedStep {
  Value samples;

  void declare(Parameters& parameters) {
    parameters.required("samples", samples, "Their numbers in the source, as a list or an array.");
  }

  void apply(PipelineSpec& spec) const {
    std::vector<int64_t> indices;
    if (const Tensor* array = samples.tensor(); array != nullptr && array->dtype == DType::int64) {
      indices.assign(array->as<int64_t>(), array->as<int64_t>() + array->shape.elements());
    } else if (!Argument<std::vector<int64_t>>::parse(samples, indices)) {
      fail(ErrorKind::argument_type, "listed: samples must be whole numbers.");
    }
    for (const int64_t index : indices) {
      if (index >= 0 && index < spec.source->size()) continue;
      fail(ErrorKind::argument, "index {} is out of range for {} samples.", with_commas(index),
           with_commas(spec.source->size()));
    }
    spec.order = listed_order(std::move(indices));
  }
};

class CopiedOrder final : public Order {
 public:
  CopiedOrder(OrderPointer upstream, int64_t copies)
      : upstream_(std::move(upstream)), copies_(copies) {}

  int64_t size() const override {
    return upstream_->size() >= kEndless / copies_ ? kEndless : upstream_->size() * copies_;
  }

  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    for (int64_t& position : positions) position /= copies_;
    upstream_->look_up(epoch, positions);
  }

 private:
  OrderPointer upstream_;
  int64_t copies_;
};

struct CopiesStep {
  int count = 1;

  void declare(Parameters& parameters) {
    parameters.required("count", count, "Times that each sample comes in a row.", at_least(1));
  }

  void apply(PipelineSpec& spec) const {
    spec.order = std::make_shared<CopiedOrder>(spec.order, count);
  }
};

STOKER_STEP("listed", ListedStep);
STOKER_STEP("copies", CopiesStep);

}  // namespace
}  // namespace stoker
