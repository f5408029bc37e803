// The engine's interface to a GPU. The CUDA module implements it, and is loaded only when a loader
// asks for a device, so that everything else runs without CUDA.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace stoker::device {

struct Frame;

enum class Kernel : uint8_t {
  skim,
  segments,
  color,
  statistics,
  resample,
  rgb8_instruction,
  other_instruction,
  compose
};
enum class Memory : uint8_t { device, pinned };

constexpr size_t aligned_for_device(size_t bytes) { return (bytes + 255) / 256 * 256; }

// A point in the device's work.
class Event {
 public:
  virtual ~Event() = default;

  virtual bool has_passed() const = 0;
  virtual void wait() const = 0;

  // Both events must have passed.
  virtual int64_t nanoseconds_since(const Event& earlier) const = 0;
};

// One stream of one GPU. Any thread may call it; what fails throws a device error.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::byte* allocate(Memory memory, size_t bytes) = 0;

  // Waits until the device is done with it.
  virtual void release(Memory memory, void* data) noexcept = 0;

  // These only queue their work. `source` must stay as it is until a later event has passed.
  virtual void upload(void* destination, const void* source, size_t bytes) = 0;
  virtual void download(void* destination, const void* source, size_t bytes) = 0;
  virtual void zero(void* destination, size_t bytes) = 0;
  virtual void launch(Kernel kernel, const Frame* frames, int count, int instruction,
                      int most_tiles) = 0;

  // Returns an event that passes after the work queued so far on this stream.
  virtual std::unique_ptr<Event> mark() = 0;

  // The same for all the work that this process has queued on this GPU, on any stream.
  virtual std::unique_ptr<Event> mark_all_streams() = 0;

  // Another stream of the same GPU, whose work runs beside this one's.
  virtual std::unique_ptr<Backend> open_stream() = 0;
};

// Opens a CUDA device by its number. Tests put a back end of their own here.
extern std::shared_ptr<Backend> (*open_backend)(int ordinal);

}  // namespace stoker::device
