// The input is a bundle of indexes. Unchanged, it must give libjpeg-turbo's pixels or be refused.
// With its checksums repaired, so that false indexes reach the decoder, it must not crash.
#include <xxhash.h>

#include <cstring>

#include "image/codec/jpeg/index_bundle.h"
#include "image/codec/seek_index_store.h"
#include "support.h"

namespace stoker::jpeg::comparison {
namespace {

Outcome decode_through(SeekIndex index, FileBytes file, const DecodeRequest& request) {
  SeekIndexStore store("", "");
  store.insert(SeekIndexStore::key_of(file), std::make_shared<const SeekIndex>(std::move(index)));
  if (parse_header(file)) {
    BaselineDecoder decoder(&store);
    return with_ours(file, request, decoder);
  }
  ProgressiveDecoder decoder(&store);
  return with_ours(file, request, decoder);
}

void try_entry(FileBytes stored, uint64_t key, FileBytes file) {
  Rng rng(SeekIndexStore::key_of(stored));
  const DecodeRequest request = random_request(rng, probe(file).size, 1 << rng.below(4));
  if (std::optional<SeekIndex> index = read_index(stored, key)) {
    require(decode_through(std::move(*index), file, request) == slice_of_whole(file, request),
            "an index that passes its checksum gives libjpeg's pixels");
  } else if (stored.size() > sizeof key) {
    Bytes forged(stored.begin(), stored.end());
    const uint64_t checksum =
        XXH3_64bits_withSeed(&forged[sizeof key], forged.size() - sizeof key, key);
    std::memcpy(forged.data(), &checksum, sizeof checksum);
    if ((index = read_index(forged, key))) {
      const Outcome outcome = decode_through(std::move(*index), file, request);
      require(outcome.error == "declined" ||
                  std::ssize(outcome.pixels) == 3 * request.crop.size().area(),
              "a file with a false index is decoded or declined");
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<Bytes> files = indexed_files();
  const FileBytes bundle(data, size);
  const std::optional<size_t> head_size = read_head_size(bundle, size);
  if (!head_size) return 0;
  Bytes head(data, data + *head_size);
  std::optional<std::vector<BundleEntry>> entries = read_directory(head, size);
  if (!entries) {
    const auto checksum = static_cast<uint32_t>(
        XXH3_64bits(data + kBundleHeaderBytes, head.size() - kBundleHeaderBytes));
    std::memcpy(&head[kBundleHeaderBytes - sizeof checksum], &checksum, sizeof checksum);
    entries = read_directory(head, size);
  }
  for (const BundleEntry& entry : entries.value_or(std::vector<BundleEntry>())) {
    require(size_t{entry.offset} + entry.size <= size, "an entry lies inside its bundle");
    for (const Bytes& file : files) {
      if (SeekIndexStore::key_of(file) != entry.key) continue;
      try_entry(bundle.subspan(entry.offset, entry.size), entry.key, file);
    }
  }
  return 0;
}

}  // namespace stoker::jpeg::comparison
