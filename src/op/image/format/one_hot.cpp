#include "base/text.h"
#include "op/image/format/labels.h"
#include "op/operation.h"

namespace stoker {
namespace {

struct OneHot {
  static constexpr bool kAlways = true;

  std::optional<int> num_classes;
  double smoothing = 0;
  std::string field_name = "label";
  size_t field = 0;
  int64_t classes = 0;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Turns a class number into a float32 vector, with label smoothing if asked.\n\n"
        "`out[k] = (1 - smoothing) * (k == label) + smoothing / num_classes`. A list of labels "
        "marks each of them.");
    parameters.optional("num_classes", num_classes, "None takes it from the source's classes.",
                        between(1, 1 << 24));
    parameters.optional("smoothing", smoothing, "The share spread over all classes.",
                        between(0, 1));
    parameters.optional("field", field_name, "The field that holds the label.");
  }

  void bind(Binding& binding) {
    field = binding.read(binding.single_field(field_name));
    FieldSpec& labels = binding.schema.fields[field];
    if (labels.is_raster() || labels.is_string()) {
      fail(ErrorKind::argument, "OneHot works on labels, but '{}' is of kind {}.", labels.name,
           name_of(labels.kind));
    }
    // The sample keeps its class, so this does not count as a change for filter() and the samplers.
    classes = num_classes ? *num_classes : labels.classes.size();
    labels.type = {DType::float32, Shape{classes}};
    labels.ragged = false;
    labels.per_object = false;
    if (classes == 0) {
      fail(ErrorKind::argument, "OneHot: this source does not list its classes; pass num_classes.");
    }
  }

  void apply(Sample& sample) const {
    Tensor& labels = sample.fields[field].tensor;
    Tensor vector = Tensor::allocate(DType::float32, {classes});
    const bool has_names = !sample.schema->fields[field].classes.empty();
    write_one_hot(labels, has_names, smoothing, {vector.as<float>(), static_cast<size_t>(classes)},
                  "OneHot");
    labels = std::move(vector);
  }
};

STOKER_OP(OneHot);

}  // namespace
}  // namespace stoker
