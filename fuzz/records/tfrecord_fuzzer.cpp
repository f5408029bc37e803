// Any bytes are a shard of sound and bad records, and never hide a sound record that follows.
#include "shard_check.h"

namespace stoker {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const FileBytes content(data, size);
  check_shard(kTfRecordFormat, content);

  // Mutation cannot forge checksums, so the input is also given sound framing.
  const std::string framed = frame_tfrecord(as_text(content.first(size / 2)));
  const std::string last = frame_tfrecord(encode_example({}));
  const std::string shard = framed + "junk" + last;
  require(check_shard(kTfRecordFormat, as_file_bytes(shard)) > 0, "the last record is found");
  return 0;
}

}  // namespace stoker
