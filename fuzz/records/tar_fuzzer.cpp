// Any bytes are a shard of sound and bad samples.
#include <algorithm>
#include <numeric>

#include "record/format/tar_member.h"
#include "shard_check.h"

namespace stoker {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  check_shard(kTarFormat, {data, size});

  // Blocks that look like headers get the checksum that mutation has spoilt.
  std::vector<uint8_t> repaired(data, data + size);
  for (size_t at = 0; at + kTarBlock <= size; at += kTarBlock) {
    uint8_t* header = &repaired[at];
    if (header[257] != 'u') continue;
    std::fill_n(header + 148, 8, ' ');
    const std::string sum = fmt::format("{:06o}", std::accumulate(header, header + kTarBlock, 0));
    std::copy_n(sum.c_str(), 7, header + 148);
  }
  for (const TarKeys keys : {TarKeys::first_dot, TarKeys::after_digits, TarKeys::last_dot}) {
    check_shard(tar_format_with(keys), repaired);
  }
  return 0;
}

}  // namespace stoker
