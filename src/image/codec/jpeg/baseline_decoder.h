// stoker's own decoder for baseline JPEG, which decodes only the blocks under a crop.
//
// The Indexer finds where decoding can start, unless the SeekIndexStore already knows. Then the
// CropDecoder runs Huffman decoding (BlockReader), the inverse DCT (Plane) and colour conversion.
// The pixels equal libjpeg-turbo's, bit for bit. docs/jpeg.md explains the technique.
#pragma once

#include <memory>
#include <optional>

#include "image/codec/bytes.h"
#include "image/codec/codec.h"
#include "image/codec/jpeg/header.h"
#include "image/codec/jpeg/seek_index.h"
#include "image/codec/scratch.h"

namespace stoker::jpeg {

class CropDecoder;
class HuffmanTables;

struct IndexedFile {
  Header header;
  std::shared_ptr<const SeekIndex> index;  // matches the file, and proves its entropy data valid
};

// One thread's decoder. It never reports a bad file: it declines it, and libjpeg gives the error.
class BaselineDecoder {
 public:
  struct Entry {
    std::optional<uint64_t> key;  // empty if the index is not to be stored
    std::shared_ptr<const SeekIndex> index;
  };

  // `store` may be null, and otherwise outlives the decoder.
  explicit BaselineDecoder(SeekIndexStore* store = nullptr);
  ~BaselineDecoder();

  // Returns a file's header and index. A missing index is built and added to the store.
  std::optional<IndexedFile> index(FileBytes file);

  // The same in two steps, for a caller that may build a missing index in another way.
  Entry look_up(FileBytes file, const Header& header);
  std::optional<IndexedFile> index(FileBytes file, const Header& header, Entry entry);

  // Returns false for a tiny file with Huffman tables not seen before. libjpeg decodes such a file
  // in less time than our look-up tables take to build.
  bool is_worthwhile(FileBytes file);

  // Returns false to decline the file, possibly after writing some strips. It throws only what the
  // sink throws, or if the request does not fit the image.
  bool decode(const DecodeJob& job, CropDecoder& crops, CodecScratch& scratch);

 private:
  struct Workspace;

  void build(Entry& entry, FileBytes file, const Header& header, HuffmanTables& tables);
  Workspace& workspace();

  SeekIndexStore* store_;
  std::unique_ptr<Workspace> workspace_;  // large, so allocated for the first JPEG
};

}  // namespace stoker::jpeg
