#pragma once

#include <span>
#include <vector>

#include "image/gpu/device.h"
#include "image/program/compose.h"

namespace stoker::device {

struct DeviceTimes {
  int64_t upload = 0;  // nanoseconds
  int64_t decode = 0;
  int64_t transform = 0;
  int64_t uploaded_bytes = 0;
};

// Collects the GPU's work for one batch. Workers add to it concurrently, and queue() submits it.
class DeviceBatch {
 public:
  explicit DeviceBatch(Device& device) : device_(device) {}
  DeviceBatch(const DeviceBatch&) = delete;
  DeviceBatch& operator=(const DeviceBatch&) = delete;
  ~DeviceBatch();  // waits for the device, which may be reading this batch's memory

  // Returns pinned memory for a Frame's upload, which the caller fills before queue().
  std::byte* add_frame(int row, size_t uploaded_bytes, size_t scratch_bytes, std::byte* output);

  // Returns pinned memory whose bytes will be copied to `output` unchanged.
  std::byte* add_copy(int row, size_t bytes, std::byte* output);

  // Forgets what was added for a row whose sample turned out bad.
  void discard_row(int row);

  // Returns a tensor on the device, into which queue() copies `values`.
  Tensor add_upload(const Tensor& values);

  // Combines two rows once they are made. The compositions of one op share no row, so they run at
  // the same time; end_compositions() makes those added later wait for them.
  void add_composition(const Compose& compose, std::byte* first, std::byte* second);
  void end_compositions() { compositions_.emplace_back(); }

  // Zeroes it after everything else.
  void add_blank(const Tensor& on_device);

  void queue();
  DeviceTimes wait();

 private:
  struct Entry {
    int row;
    size_t uploaded_at;
    size_t scratch_at;
    std::byte* output;
  };

  // Frames that are uploaded by one copy.
  struct Page {
    Tensor memory;
    size_t uploaded_bytes = 0;
    size_t scratch_bytes = 0;
    std::vector<Entry> frames;

    size_t workspace_bytes() const;
  };

  struct Copy {
    int row;
    Tensor source;
    std::byte* output;
  };

  struct Composition {
    Compose compose;
    std::byte* first;
    std::byte* second;
  };

  void queue_pages(std::span<const Page> pages);
  void queue_compositions(std::span<const Composition> compositions);

  Device& device_;
  std::mutex mutex_;
  std::vector<Page> pages_;
  std::vector<Copy> copies_;
  std::vector<std::vector<Composition>> compositions_ = {{}};
  std::vector<Tensor> blanks_;
  std::vector<Tensor> tables_;
  std::vector<std::unique_ptr<Event>>
      marks_;  // the start, then the ends of the three stages in turn
  int64_t uploaded_bytes_ = 0;
  bool may_be_in_use_ = false;
};

}  // namespace stoker::device
