// feed_idle_gpu PIPELINE.json THREADS EPOCHS
//
// Runs a pipeline for a GPU that does nothing, and prints each epoch's CPU microseconds a sample.
// That is the CPU's share of the GPU path, without the driver's calls and the framework's.
#include <fmt/core.h>

#include <cstdlib>
#include <ctime>
#include <string>

#include "image/gpu/backend.h"
#include "stoker/stoker.h"
#include "storage/file.h"

namespace stoker::device {
namespace {

class PassedEvent final : public Event {
 public:
  bool has_passed() const override { return true; }
  void wait() const override {}
  int64_t nanoseconds_since(const Event& /*earlier*/) const override { return 0; }
};

class IdleBackend final : public Backend {
 public:
  std::byte* allocate(Memory /*memory*/, size_t bytes) override {
    return static_cast<std::byte*>(
        std::aligned_alloc(aligned_for_device(1), aligned_for_device(bytes)));
  }
  void release(Memory /*memory*/, void* data) noexcept override { std::free(data); }

  void upload(void* /*destination*/, const void* /*source*/, size_t /*bytes*/) override {}
  void download(void* /*destination*/, const void* /*source*/, size_t /*bytes*/) override {}
  void zero(void* /*destination*/, size_t /*bytes*/) override {}
  void launch(Kernel /*kernel*/, const Frame* /*frames*/, int /*count*/, int /*instruction*/,
              int /*most_tiles*/) override {}

  std::unique_ptr<Event> mark() override { return std::make_unique<PassedEvent>(); }
  std::unique_ptr<Event> mark_all_streams() override { return mark(); }
  std::unique_ptr<Backend> open_stream() override { return std::make_unique<IdleBackend>(); }
};

void feed(const std::string& path, int threads, int epochs) {
  open_backend = [](int /*ordinal*/) -> std::shared_ptr<Backend> {
    return std::make_shared<IdleBackend>();
  };
  Loader loader(Pipeline::from_json(read_whole_file(path).text()),
                {{"threads", threads}, {"cuda", 0}, {"channels_first", true}});
  for (int epoch = 0; epoch < epochs; ++epoch) {
    const std::clock_t start = std::clock();
    int64_t samples = 0;
    for (const Batch& batch : loader) samples += batch.columns.front().tensor.shape[0];
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    fmt::print("{:.1f}\n", 1e6 * seconds / static_cast<double>(samples));
  }
}

}  // namespace
}  // namespace stoker::device

int main(int count, char** arguments) try {
  if (count != 4) throw std::invalid_argument("usage: feed_idle_gpu PIPELINE.json THREADS EPOCHS");
  stoker::device::feed(arguments[1], std::stoi(arguments[2]), std::stoi(arguments[3]));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
