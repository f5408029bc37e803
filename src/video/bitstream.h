// What the first bytes of a packet's units say, for H.264, HEVC and VP9.
#pragma once

#include <string_view>
#include <vector>

#include "video/backend.h"

namespace stoker::video {

struct PacketFacts {
  // It holds exactly one picture, and nothing that makes a decoder leave others out.
  bool is_plain = true;
  bool is_reference = true;  // Other pictures of its temporal layer may be predicted from it.
  int temporal_layer = 0;
  bool is_refresh = false;   // Nothing from here on depends on an earlier packet.
  bool is_open_key = false;  // The same holds for what is shown from here on.

  // Whole units, with their framing, that later packets depend on: parameter sets, and the note of
  // x264's release, by which a decoder works around its faults.
  std::vector<std::string_view> parameter_sets = {};
  std::string_view encoder_note = {};

  // Whether a decode that does not want its picture can leave it out. `top_layer` is the stream's.
  bool can_be_skipped(int top_layer) const {
    return !is_reference && temporal_layer == top_layer && parameter_sets.empty();
  }
};

// Whether inspect() reads this codec's packets. Those of others count as plain references.
constexpr bool can_inspect(Codec codec) {
  return codec == Codec::h264 || codec == Codec::hevc || codec == Codec::vp9;
}

class Bitstream {
 public:
  explicit Bitstream(const Stream& stream);

  PacketFacts inspect(std::string_view packet) const;

  // Whether `headers` holds the same parameter set, however it is framed.
  bool is_among(std::string_view parameter_set, std::string_view headers) const;

 private:
  Codec codec_;
  size_t length_bytes_ = 0;  // before each unit, or 0 if start codes part them
};

}  // namespace stoker::video
