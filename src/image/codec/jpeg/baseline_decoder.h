// stoker's own decoder for baseline JPEG. docs/jpeg.md explains the technique.
#pragma once

#include <memory>
#include <optional>

#include "image/codec/bytes.h"
#include "image/codec/codec.h"
#include "image/codec/jpeg/header.h"
#include "image/codec/jpeg/seek_index.h"
#include "image/codec/scratch.h"

namespace stoker::jpeg {

class HuffmanTables;

struct IndexedFile {
  Header header;
  std::shared_ptr<const SeekIndex> index;  // it fits() the file, whose entropy data is clean
};

// One thread's decoder. It never judges a file: what it declines is left to libjpeg.
class BaselineDecoder {
 public:
  // `store` may be null, and otherwise outlives the decoder.
  explicit BaselineDecoder(SeekIndexStore* store = nullptr);
  ~BaselineDecoder();

  // A file's header and index, if the store has that. Nothing is decoded.
  std::optional<IndexedFile> find_index(FileBytes file);

  // The same, but a missing index is built by skimming the file, and offered to the store.
  std::optional<IndexedFile> index(FileBytes file);

  // False for a tiny file with Huffman codes of its own, which libjpeg decodes in less time than
  // our tables take to build.
  bool is_worthwhile(FileBytes file);

  // Returns false when it declines, perhaps after some strips. Throws only what the sink throws, or
  // for a request that does not fit the image.
  bool decode(const DecodeJob& job, CodecScratch& scratch);

 private:
  struct Workspace;

  struct Entry {
    std::optional<uint64_t> key;  // unless the index is not to be stored
    std::shared_ptr<const SeekIndex> index;
  };

  Entry look_up(FileBytes file, const Header& header);
  void build(Entry& entry, FileBytes file, const Header& header, HuffmanTables& tables);
  Workspace& workspace();

  SeekIndexStore* store_;
  std::unique_ptr<Workspace> workspace_;  // large, so it waits for the first JPEG
};

}  // namespace stoker::jpeg
