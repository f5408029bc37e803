#include "image/codec/codec.h"
#include "image/codec/formats.h"
#include "image/codec/jpeg/baseline_decoder.h"
#include "image/codec/jpeg/crop_decoder.h"
#include "image/codec/jpeg/progressive/progressive_decoder.h"

namespace stoker {

struct Decoder::State {
  explicit State(SeekIndexStore* seek_indexes)
      : baseline(seek_indexes), progressive(seek_indexes) {}

  bool decode_jpeg(const DecodeJob& job) {
    return (baseline.is_worthwhile(job.file) && baseline.decode(job, crops, scratch)) ||
           progressive.decode(job, crops, scratch);
  }

  CodecScratch scratch;
  jpeg::CropDecoder crops;
  jpeg::BaselineDecoder baseline;
  jpeg::ProgressiveDecoder progressive;
};

Decoder::Decoder(SeekIndexStore* seek_indexes) : state_(std::make_unique<State>(seek_indexes)) {}

Decoder::~Decoder() = default;

void Decoder::decode(const DecodeJob& job) {
  try {
    const bool is_done = job.info.format == Format::jpeg && state_->decode_jpeg(job);
    if (!is_done) decode_file(job, state_->scratch);
  } catch (...) {
    state_->scratch.release_large();
    throw;
  }
  state_->scratch.release_large();
}

}  // namespace stoker
