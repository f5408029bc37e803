#include "codec/codec.h"
#include "codec/formats.h"

namespace stoker {

struct Decoder::State {
  CodecScratch scratch;
};

Decoder::Decoder(SeekIndexStore* /*seek_indexes*/) : state_(std::make_unique<State>()) {}

Decoder::~Decoder() = default;

void Decoder::decode(std::span<DecodeJob> jobs) {
  for (DecodeJob& job : jobs) {
    try {
      decode_file(job, state_->scratch);
    } catch (...) {
      job.error = std::current_exception();
    }
  }
  state_->scratch.release_large();
}

}  // namespace stoker
