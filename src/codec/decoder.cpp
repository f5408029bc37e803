#include "codec/codec.h"
#include "codec/formats.h"
#include "codec/jpeg/baseline_decoder.h"

namespace stoker {

struct Decoder::State {
  explicit State(SeekIndexStore* seek_indexes) : baseline(seek_indexes) {}

  CodecScratch scratch;
  jpeg::BaselineDecoder baseline;
};

Decoder::Decoder(SeekIndexStore* seek_indexes) : state_(std::make_unique<State>(seek_indexes)) {}

Decoder::~Decoder() = default;

void Decoder::decode(std::span<DecodeJob> jobs) {
  for (DecodeJob& job : jobs) {
    try {
      if (job.info.format == Format::jpeg && state_->baseline.is_worthwhile(job.file) &&
          state_->baseline.decode(job, state_->scratch))
        continue;
      decode_file(job, state_->scratch);
    } catch (...) {
      job.error = std::current_exception();
    }
  }
  state_->scratch.release_large();
}

}  // namespace stoker
