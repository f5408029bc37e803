// Noise that costs no reading or decoding: a model fed from it shows its own ceiling.
#include <cstring>

#include "base/elements.h"
#include "base/random.h"
#include "source/source.h"

namespace stoker {
namespace {

class Synthetic final : public SimpleSource {
 public:
  struct Arguments {
    int64_t count = 1024;
    Size size = {224, 224};
    int classes = 1000;
    int channels = 3;
    int64_t seed = 0;

    void declare(Parameters& parameters) {
      parameters.optional("count", count, "The number of samples.", between(1, 0x1p53));
      parameters.optional("size", size, "The images' size.", between(1, 16384));
      parameters.optional("classes", classes, "The number of labels.", between(1, 1 << 24));
      parameters.optional("channels", channels, "Channels an image.", between(1, 4096));
      parameters.optional("seed", seed, "Chooses the noise.");
    }
  };

  explicit Synthetic(const Arguments& arguments)
      : arguments_(arguments),
        shape_{arguments.size.height, arguments.size.width, arguments.channels},
        noise_(Tensor::allocate(DType::uint64, {(shape_.elements() + kSpare) / 8 + 1})) {
    Rng rng(make_key(arguments.seed));
    for (int64_t i = 0; i < noise_.shape[0]; ++i) noise_.as<uint64_t>()[i] = rng.bits();
    std::vector<std::string> classes(static_cast<size_t>(arguments.classes));
    for (size_t i = 0; i < classes.size(); ++i) classes[i] = std::to_string(i);
    schema_.fields = {{.name = "image", .kind = FieldKind::image, .type = {DType::uint8, shape_}},
                      FieldSpec::of_labels("label", std::move(classes))};
  }

  int64_t size() const override { return arguments_.count; }
  Access access() const override { return Access::memory; }
  uint64_t fingerprint() const override { return make_key(arguments_.count, arguments_.seed); }

  void read(Sample& sample, const ReadContext& /*context*/) const override {
    sample.fields[0].tensor = {DType::uint8, shape_, pixels(sample.index), nullptr};
    sample.fields[1].set_integer(label(sample.index));
  }

  std::optional<Tensor> column(size_t field) const override {
    if (field != 1) return std::nullopt;
    return int64_column(size(), [&](int64_t index) { return label(index); });
  }

  std::optional<RowType> row_type(size_t field) const override {
    return field == 0 ? RowType{DType::uint8, shape_} : RowType{DType::int64, {}};
  }

  void gather(size_t field, std::span<const int64_t> indices, std::byte* rows) const override {
    const size_t row_bytes = field == 0 ? static_cast<size_t>(shape_.elements()) : sizeof(int64_t);
    for (const int64_t index : indices) {
      const int64_t its_label = label(index);
      std::memcpy(rows, field == 0 ? pixels(index) : static_cast<const void*>(&its_label),
                  row_bytes);
      rows += row_bytes;
    }
  }

 private:
  // Each image is a window on one strip of noise, which is this much longer than an image.
  static constexpr int64_t kSpare = 1 << 20;

  std::byte* pixels(int64_t index) const { return noise_.data + index % kSpare * 4099 % kSpare; }
  int64_t label(int64_t index) const { return index % arguments_.classes; }

  Arguments arguments_;
  Shape shape_;
  Tensor noise_;
};

STOKER_SOURCE("synthetic", Synthetic);

}  // namespace
}  // namespace stoker
