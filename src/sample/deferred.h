// Deferred values: images whose pixels are produced only after the ops have planned their work.
//
// A deferred value learns its type from headers alone. The ops then append to its program, and the
// engine asks it for just the part that the program needs, strip by strip, on the way into the
// batch. Image files are one such value and a composite of several samples is another. A new
// medium implements this interface, and the ops and the engine need no change.
#pragma once

#include <vector>

#include "image/program/planner.h"
#include "sample/decode_options.h"

namespace stoker {

struct ImageFile {
  Tensor bytes;
  ImageInfo info = {};  // filled in by open()
};

class Deferred {
 public:
  virtual ~Deferred() = default;

  // Every frame has the same type, and runs the same program.
  virtual int64_t frames() const = 0;
  virtual size_t stored_bytes(int64_t frame) const = 0;

  // Starts the program that works on the pixels. Throws a decode error for a bad header.
  virtual Program open(const DecodeOptions& options) = 0;

  // What to decode of a frame, and what then remains of the program. `reduction_margin` is as for
  // plan_decoding().
  virtual Plan plan(int64_t frame, const Program& program, const DecodeOptions& options,
                    double reduction_margin) const = 0;

  virtual void decode(int64_t frame, const DecodeRequest& request, Decoder& decoder,
                      RowSink& sink) const = 0;

  // Empty unless each frame is an image file, which can be indexed, cached and sent to a GPU.
  virtual std::span<const ImageFile> files() const { return {}; }
};

class EncodedImages final : public Deferred {
 public:
  void add(Tensor file) { files_.push_back({std::move(file)}); }

  int64_t frames() const override { return std::ssize(files_); }
  size_t stored_bytes(int64_t frame) const override { return files_[frame].bytes.size_in_bytes(); }
  Program open(const DecodeOptions& options) override;
  Plan plan(int64_t frame, const Program& program, const DecodeOptions& options,
            double reduction_margin) const override;
  void decode(int64_t frame, const DecodeRequest& request, Decoder& decoder,
              RowSink& sink) const override;
  std::span<const ImageFile> files() const override { return files_; }

 private:
  std::vector<ImageFile> files_;
};

}  // namespace stoker
