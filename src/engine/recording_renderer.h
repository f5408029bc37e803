// Renders batches of recordings, for the DataLoader drop-in. It has no threads between calls.
#pragma once

#include <mutex>

#include "base/memory/buffer_pool.h"
#include "engine/gpu_image_stage.h"
#include "image/codec/seek_index_store.h"
#include "op/recording.h"

namespace stoker {

// One recording, and where its pixels go.
struct RecordedView {
  List steps;
  Layout layout = Layout::nhwc;
  Tensor destination;
};

// The views of one image share its decoding.
struct RecordedJob {
  std::function<std::shared_ptr<const RecordedImage>()> open;
  std::vector<RecordedView> views;
};

// The number of a job, and the cause.
using DecodeFailure = std::pair<size_t, std::string>;

class RecordingRenderer {
 public:
  struct Options {
    int threads = 1;
    std::optional<std::string> cache_name = {};  // with one, seek indexes are kept
    std::optional<int> cuda = {};                // with a device, the destinations lie on it
  };

  explicit RecordingRenderer(const Options& options);
  ~RecordingRenderer();

  Tensor lease(DType dtype, const Shape& shape);

  // Returns the jobs whose file could not be decoded. Any thread may call it.
  std::vector<DecodeFailure> render(std::span<const RecordedJob> jobs);

  // Writes the new seek indexes to the disk cache.
  void flush();

  std::optional<int> cuda() const { return options_.cuda; }

 private:
  struct Stages;

  void run(const RecordedJob& job, int number, device::DeviceBatch* batch);
  std::unique_ptr<Stages> take_stages();

  const Options options_;
  std::unique_ptr<SeekIndexStore> seek_indexes_;
  std::unique_ptr<device::Device> device_;
  BufferPool buffers_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Stages>> idle_stages_;
};

}  // namespace stoker
