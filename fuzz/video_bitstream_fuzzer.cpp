// Whatever a packet holds, the units that are found lie inside it.
#include "image/codec/bytes.h"
#include "require.h"
#include "video/bitstream.h"

namespace stoker::video {

// The first byte chooses the framing, so it needs no seeds.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const std::string_view packet = as_text({data + 1, size - 1});
  for (const Codec codec : {Codec::h264, Codec::hevc, Codec::vp9}) {
    const Bitstream bitstream({.parameters = {.codec = codec},
                               .codec_header = std::string(23, static_cast<char>(data[0]))});
    for (const std::string_view unit : bitstream.inspect(packet).parameter_sets) {
      require(unit.data() >= packet.data() && unit.end() <= packet.end(),
              "a unit is in its packet");
      require(bitstream.is_among(unit, packet), "a parameter set is found in its own packet");
    }
  }
  return 0;
}

}  // namespace stoker::video
