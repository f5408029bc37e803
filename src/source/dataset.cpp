// Samples that a function of the host makes, such as a Python object's __getitem__.
#include "base/fail.h"
#include "base/lists.h"
#include "base/random.h"
#include "sample/inference.h"
#include "source/source.h"

namespace stoker {
namespace {

class Dataset final : public SimpleSource {
 public:
  struct Arguments {
    Handle item;
    int64_t count = 0;
    std::vector<std::string> fields;
    std::vector<FieldKind> kinds;
    std::vector<std::string> guessed;
    std::vector<std::string> not_per_object;
    std::vector<std::string> classes;
    std::optional<Tensor> labels;
    bool random = false;
    DecodeOptions decode;

    void declare(Parameters& parameters) {
      parameters.required("item", item,
                          "Takes a sample's number, epoch and position; gives its fields.");
      parameters.required("count", count, "The number of samples.", at_least(1));
      parameters.required("fields", fields, "The fields' names.");
      parameters.required("kinds", kinds, "Their kinds.");
      parameters.optional("guessed", guessed, "The fields whose kind is only a guess.");
      parameters.optional("not_per_object", not_per_object, "Those with no row for each box.");
      parameters.optional("classes", classes, "What the labels stand for.");
      parameters.optional("labels", labels, "The field 'label' of every sample, where known.");
      parameters.optional("random", random, "Whether an item differs from one read to the next.");
      decode.declare(parameters);
    }
  };

  explicit Dataset(const Arguments& arguments) : arguments_(arguments) {
    if (arguments.fields.size() != arguments.kinds.size()) {
      fail(ErrorKind::argument, "from_dataset: {} fields but {} kinds.", arguments.fields.size(),
           arguments.kinds.size());
    }
    for (size_t i = 0; i < arguments.fields.size(); ++i) {
      const std::string& name = arguments.fields[i];
      schema_.add(
          {.name = name,
           .kind = arguments.kinds[i],
           .origin = is_among(name, arguments.guessed) ? KindOrigin::guess : KindOrigin::user,
           .decode = arguments.decode.for_kind(arguments.kinds[i])},
          "from_dataset");
      if (is_among(name, arguments.not_per_object)) schema_.fields.back().per_object = false;
    }
    schema_.field_for_classes().classes = arguments.classes;
  }

  int64_t size() const override { return arguments_.count; }
  uint64_t fingerprint() const override { return make_key(arguments_.count); }

  // The host's own threads do the waiting, one for each worker.
  Access access() const override { return Access::memory; }
  bool calls_host() const override { return true; }
  bool is_random() const override { return arguments_.random; }

  std::optional<Tensor> column(size_t field) const override {
    return schema_.fields[field].name == "label" ? arguments_.labels : std::nullopt;
  }

  void read(Sample& sample, const ReadContext& /*context*/) const override {
    const List values =
        items_of(arguments_.item->call({sample.index, sample.epoch, sample.position}));
    if (values.size() != schema_.fields.size()) {
      fail(ErrorKind::shape, "{} has {} fields, but the first has {}.", name(sample.index),
           values.size(), schema_.fields.size());
    }
    for (size_t i = 0; i < values.size(); ++i) {
      const Tensor* pixels = values[i].tensor();
      const bool is_image = schema_.fields[i].kind == FieldKind::image && pixels != nullptr;
      if (is_image && has_planar_shape(pixels->shape)) {
        sample.set_planes(i, *pixels);
      } else {
        sample.assign(i, values[i]);
      }
    }
  }

 private:
  Arguments arguments_;
};

STOKER_SOURCE("dataset", Dataset);

}  // namespace
}  // namespace stoker
