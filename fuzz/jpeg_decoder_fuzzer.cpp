// Whatever our decoder accepts, libjpeg-turbo decodes cleanly to the end and to the same pixels.
#include "image/codec/seek_index_store.h"
#include "support.h"

namespace stoker::jpeg::comparison {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const FileBytes file(data, size);
  const std::optional<Header> header = parse_header(file);
  if (!header) return 0;
  SeekIndexStore store("", "");
  BaselineDecoder decoder(&store);  // new, so that the sanitizer sees its true bounds
  const std::optional<IndexedFile> indexed = decoder.index(file);
  if (!indexed) return 0;
  require(fits(*indexed->index, *header, size), "a new index fits its file");

  Rng rng(SeekIndexStore::key_of(file));
  const DecodeRequest request =
      random_request(rng, header->size, rng.chance(0.4) ? 1 : 2 << rng.below(3));
  const Outcome expected = slice_of_whole(file, request);
  require(expected.error.empty(), "libjpeg finds an indexed file clean");
  const Outcome ours = with_ours(file, request, decoder);
  require(ours == expected || ours.error == "declined", "the pixels are libjpeg's");
  return 0;
}

}  // namespace stoker::jpeg::comparison
