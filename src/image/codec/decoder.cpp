#include "image/codec/codec.h"
#include "image/codec/formats.h"
#include "image/codec/jpeg/baseline_decoder.h"

namespace stoker {

struct Decoder::State {
  explicit State(SeekIndexStore* seek_indexes) : baseline(seek_indexes) {}

  CodecScratch scratch;
  jpeg::BaselineDecoder baseline;
};

Decoder::Decoder(SeekIndexStore* seek_indexes) : state_(std::make_unique<State>(seek_indexes)) {}

Decoder::~Decoder() = default;

void Decoder::decode(const DecodeJob& job) {
  try {
    const bool is_done = job.info.format == Format::jpeg &&
                         state_->baseline.is_worthwhile(job.file) &&
                         state_->baseline.decode(job, state_->scratch);
    if (!is_done) decode_file(job, state_->scratch);
  } catch (...) {
    state_->scratch.release_large();
    throw;
  }
  state_->scratch.release_large();
}

}  // namespace stoker
