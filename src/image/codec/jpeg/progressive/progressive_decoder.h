// stoker's own decoder for progressive JPEG. The first time, it reads the whole file and notes
// where each scan can be entered. From then on it reads only the blocks under a crop. The pixels
// equal libjpeg-turbo's, bit for bit. docs/jpeg.md explains the technique.
#pragma once

#include <cstdint>
#include <memory>

#include "image/codec/bytes.h"
#include "image/codec/codec.h"
#include "image/codec/scratch.h"

namespace stoker::jpeg {

class CropDecoder;

// One thread's decoder. It never reports a bad file: it declines it, and libjpeg gives the error.
class ProgressiveDecoder {
 public:
  enum class Indexing : uint8_t { declined, too_small, indexed };

  // `store` may be null, and otherwise outlives the decoder.
  explicit ProgressiveDecoder(SeekIndexStore* store = nullptr);
  ~ProgressiveDecoder();

  // Adds the file's index to the store, if it is missing.
  Indexing index(FileBytes file);

  // Returns false to decline the file, possibly after writing some strips. It throws only what the
  // sink throws, or if the request does not fit the image.
  bool decode(const DecodeJob& job, CropDecoder& crops, CodecScratch& scratch);

 private:
  struct Workspace;

  template <class Read>
  Indexing with_file(FileBytes file, Read read);

  SeekIndexStore* store_;
  std::unique_ptr<Workspace> workspace_;
};

}  // namespace stoker::jpeg
