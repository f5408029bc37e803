#include "pipeline/decode_once.h"

#include <algorithm>
#include <utility>

#include "sample/decoded_images.h"

namespace stoker {
namespace {

// The files' headers must have been read.
bool is_worth_decoding(const Field& field) {
  return !field.files().empty() &&
         std::ranges::all_of(field.files(), &DecodedImages::suits, &ImageFile::info);
}

// One worker at a time has the sample, so this needs no lock.
struct AwaitedSample {
  Sample sample;
  BufferPool& buffers;
  std::function<void(const Sample&)> keep;

  void decode_and_keep(Decoder& decoder) {
    if (!keep) return;
    const auto keep_now = std::exchange(keep, nullptr);
    try {
      for (size_t i = 0; i < sample.fields.size(); ++i) {
        Field& field = sample.fields[i];
        if (!is_worth_decoding(field)) continue;
        field.deferred = std::make_shared<DecodedImages>(
            *field.deferred, sample.schema->fields[i].decode, decoder, buffers);
      }
    } catch (const Error&) {
      return;  // Decoding the crop reports it, unless the damage lies outside.
    }
    keep_now(sample);
  }
};

class DecodedOnFirstUse final : public Deferred {
 public:
  DecodedOnFirstUse(std::shared_ptr<AwaitedSample> awaited, size_t field)
      : awaited_(std::move(awaited)),
        field_(field),
        encoded_(awaited_->sample.fields[field].deferred) {}

  int64_t frames() const override { return encoded_->frames(); }
  size_t stored_bytes(int64_t frame) const override { return encoded_->stored_bytes(frame); }
  Program open(const DecodeOptions& options) override { return encoded_->open(options); }
  std::span<const ImageFile> files() const override { return encoded_->files(); }

  Plan plan(int64_t frame, const Program& program, const DecodeOptions& options,
            double reduction_margin) const override {
    return encoded_->plan(frame, program, options, reduction_margin);
  }

  void decode(int64_t frame, const DecodeRequest& request, Decoder& decoder,
              RowSink& sink) const override {
    awaited_->decode_and_keep(decoder);
    awaited_->sample.fields[field_].deferred->decode(frame, request, decoder, sink);
  }

 private:
  std::shared_ptr<AwaitedSample> awaited_;
  size_t field_;
  std::shared_ptr<Deferred> encoded_;
};

}  // namespace

std::optional<int64_t> growth_by_decoding(Sample& sample, size_t field_count) try {
  std::optional<int64_t> growth;
  for (size_t i = 0; i < field_count; ++i) {
    const Field& field = sample.fields[i];
    if (field.files().empty()) continue;
    const size_t pixels = field.deferred->open(sample.schema->fields[i].decode).input().bytes();
    if (!is_worth_decoding(field)) continue;
    for (const ImageFile& file : field.files()) {
      growth = growth.value_or(0) + static_cast<int64_t>(pixels) - file.bytes.shape[0];
    }
  }
  return growth;
} catch (const Error&) {
  return std::nullopt;
}

void decode_once(Sample& sample, size_t field_count, BufferPool& buffers,
                 std::function<void(const Sample&)> keep) {
  const auto awaited =
      std::make_shared<AwaitedSample>(AwaitedSample{sample, buffers, std::move(keep)});
  awaited->sample.fields.resize(field_count);
  for (size_t i = 0; i < field_count; ++i) {
    Field& field = sample.fields[i];
    Field& copy = awaited->sample.fields[i];
    if (field.tensor.data == field.scalar.data()) copy.tensor.data = copy.scalar.data();
    if (is_worth_decoding(field)) field.deferred = std::make_shared<DecodedOnFirstUse>(awaited, i);
  }
}

}  // namespace stoker
