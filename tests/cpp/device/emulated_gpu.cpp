#include "device/emulated_gpu.h"

#include <cstring>
#include <new>
#include <utility>

#include "device/emulate.h"
#include "image/gpu/kernels.h"

namespace stoker::device {
namespace {

class EmulatedEvent final : public Event {
 public:
  explicit EmulatedEvent(bool is_pending) : is_pending_(is_pending) {}

  bool has_passed() const override { return !is_pending_; }
  void wait() const override { EmulatedGpu::waits_for_consumer += is_pending_ ? 1 : 0; }
  int64_t nanoseconds_since(const Event& /*earlier*/) const override { return 1; }

 private:
  bool is_pending_;
};

class EmulatedBackend final : public Backend {
 public:
  std::byte* allocate(Memory /*memory*/, size_t bytes) override {
    ++EmulatedGpu::live_allocations;
    return static_cast<std::byte*>(::operator new(bytes, kAlignment));
  }
  void release(Memory /*memory*/, void* data) noexcept override {
    --EmulatedGpu::live_allocations;
    ::operator delete(data, kAlignment);
  }
  void upload(void* destination, const void* source, size_t bytes) override {
    std::memcpy(destination, source, bytes);
  }
  void download(void* destination, const void* source, size_t bytes) override {
    std::memcpy(destination, source, bytes);
  }
  void zero(void* destination, size_t bytes) override { std::memset(destination, 0, bytes); }

  void launch(Kernel kernel, const Frame* frames, int count, int instruction,
              int /*most_tiles*/) override {
    ++EmulatedGpu::launches;
    EmulatedGpu::segment_launches += kernel == Kernel::segments ? 1 : 0;
    EmulatedGpu::skimmed_files += kernel == Kernel::skim ? count : 0;
    with_kernel(kernel, [&](auto work) {
      for (int i = 0; i < count; ++i) emulate<decltype(work)>(frames[i], instruction);
    });
  }

  std::unique_ptr<Event> mark() override { return std::make_unique<EmulatedEvent>(false); }
  std::unique_ptr<Event> mark_all_streams() override {
    return std::make_unique<EmulatedEvent>(EmulatedGpu::is_consumer_busy);
  }
  std::unique_ptr<Backend> open_stream() override { return std::make_unique<EmulatedBackend>(); }

 private:
  static constexpr std::align_val_t kAlignment{256};
};

std::shared_ptr<Backend> open_emulated(int /*ordinal*/) {
  return std::make_shared<EmulatedBackend>();
}

}  // namespace

EmulatedGpu::EmulatedGpu() : real_(std::exchange(open_backend, &open_emulated)) {
  is_consumer_busy = false;
  waits_for_consumer = launches = segment_launches = skimmed_files = 0;
}

EmulatedGpu::~EmulatedGpu() { open_backend = real_; }

}  // namespace stoker::device
