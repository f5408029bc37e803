// Whatever our decoders accept, libjpeg-turbo decodes cleanly to the end and to the same pixels.
#include <hwy/targets.h>

#include "image/codec/seek_index_store.h"
#include "support.h"

namespace stoker::jpeg::comparison {
namespace {

// The first crop is decoded with no index, and the second with the one that the first built.
template <class OurDecoder>
void compare_crops(FileBytes file, Size size, OurDecoder& decoder, Rng& rng) {
  for (int i = 0; i < 2; ++i) {
    const DecodeRequest request =
        random_request(rng, size, rng.chance(0.4) ? 1 : 2 << rng.below(3));
    const Outcome expected = slice_of_whole(file, request);
    require(expected.error.empty(), "libjpeg finds an accepted file clean");
    const Outcome ours = with_ours(file, request, decoder);
    require(ours == expected || ours.error == "declined", "the pixels are libjpeg's");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const FileBytes file(data, size);
  Rng rng(SeekIndexStore::key_of(file));
  // Some inputs run the code for processors without AVX2.
  hwy::DisableTargets(rng.chance(0.3) ? ~(HWY_STATIC_TARGET | (rng.chance(0.5) ? HWY_SSE4 : 0))
                                      : 0);

  // The decoders are new, so that the sanitizer sees their true bounds.
  SeekIndexStore store("", "");
  if (const std::optional<Header> header = parse_header(file)) {
    BaselineDecoder decoder(&store);
    const std::optional<IndexedFile> indexed = BaselineDecoder().index(file);
    if (!indexed) return 0;
    require(fits(*indexed->index, *header, size), "a new index fits its file");
    compare_crops(file, header->size, decoder, rng);
  } else if (ProgressiveDecoder().index(file) != ProgressiveDecoder::Indexing::declined) {
    ProgressiveDecoder decoder(&store);
    compare_crops(file, probe(file).size, decoder, rng);
  }
  return 0;
}

}  // namespace stoker::jpeg::comparison
