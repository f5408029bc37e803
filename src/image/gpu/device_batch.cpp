#include "image/gpu/device_batch.h"

#include <algorithm>
#include <array>

#include <cstring>
#include "base/fail.h"
#include "image/gpu/kernels.h"

namespace stoker::device {
namespace {

constexpr size_t kPageBytes = size_t{4} << 20;
constexpr size_t kMostFramesALaunch = 65535;
constexpr int kNoRow = -1;

}  // namespace

size_t DeviceBatch::Page::workspace_bytes() const {
  return uploaded_bytes + scratch_bytes + aligned_for_device(frames.size() * sizeof(Frame));
}

DeviceBatch::~DeviceBatch() {
  try {
    if (may_be_in_use_) device_.backend->mark()->wait();
  } catch (const Error&) {  // a device that has failed reads nothing more
    return;
  }
}

std::byte* DeviceBatch::add_frame(int row, size_t uploaded_bytes, size_t scratch_bytes,
                                  std::byte* output) {
  uploaded_bytes = aligned_for_device(uploaded_bytes);
  scratch_bytes = aligned_for_device(scratch_bytes);
  const auto has_room = [&](const Page& page) {
    return page.uploaded_bytes + uploaded_bytes <= page.memory.size_in_bytes() &&
           page.workspace_bytes() + uploaded_bytes + scratch_bytes <= kMostFrameBytes;
  };
  const std::lock_guard lock(mutex_);
  if (pages_.empty() || !has_room(pages_.back())) {
    const size_t size = std::max(kPageBytes, uploaded_bytes);
    pages_.push_back({device_.pinned.lease_bytes(static_cast<int64_t>(size))});
  }
  Page& page = pages_.back();
  page.frames.push_back({row, page.uploaded_bytes, page.scratch_bytes, output});
  page.uploaded_bytes += uploaded_bytes;
  page.scratch_bytes += scratch_bytes;
  return page.memory.data + page.frames.back().uploaded_at;
}

std::byte* DeviceBatch::add_copy(int row, size_t bytes, std::byte* output) {
  const Tensor source = device_.pinned.lease_bytes(static_cast<int64_t>(bytes));
  const std::lock_guard lock(mutex_);
  copies_.push_back({row, source, output});
  return source.data;
}

void DeviceBatch::discard_row(int row) {
  const std::lock_guard lock(mutex_);
  for (Page& page : pages_) {
    std::erase_if(page.frames, [&](const Entry& frame) { return frame.row == row; });
  }
  std::erase_if(copies_, [&](const Copy& copy) { return copy.row == row; });
}

Tensor DeviceBatch::add_upload(const Tensor& values) {
  Tensor copy = device_.batches->lease(values.dtype, values.shape);
  copies_.push_back({kNoRow, values, copy.data});
  return copy;
}

void DeviceBatch::add_composition(const Compose& compose, std::byte* first, std::byte* second) {
  if (compose.values() > 0) compositions_.back().push_back({compose, first, second});
}

void DeviceBatch::add_blank(const Tensor& on_device) { blanks_.push_back(on_device); }

void DeviceBatch::queue() {
  Backend& backend = *device_.backend;
  const std::lock_guard lock(device_.queueing);
  if (!pages_.empty() && device_.workspace.data == nullptr) {
    fail(ErrorKind::usage, "the loader was closed");
  }
  may_be_in_use_ = true;
  marks_.push_back(backend.mark());
  for (const Copy& copy : copies_) {
    backend.upload(copy.output, copy.source.data, copy.source.size_in_bytes());
    uploaded_bytes_ += static_cast<int64_t>(copy.source.size_in_bytes());
  }
  // As many pages at a time as the workspace holds.
  for (size_t first = 0, end = 0; first < pages_.size(); first = end) {
    size_t bytes = 0;
    size_t frames = 0;
    for (; end < pages_.size(); ++end) {
      bytes += pages_[end].workspace_bytes();
      frames += pages_[end].frames.size();
      if (bytes > device_.workspace.size_in_bytes() || frames > kMostFramesALaunch) break;
    }
    queue_pages(std::span(pages_).subspan(first, end - first));
  }
  for (const std::span<const Composition> of_op : compositions_) {
    for (size_t first = 0; first < of_op.size(); first += kMostFramesALaunch) {
      queue_compositions(of_op.subspan(first, std::min(kMostFramesALaunch, of_op.size() - first)));
    }
  }
  for (const Tensor& blank : blanks_) backend.zero(blank.data, blank.size_in_bytes());
  marks_.push_back(backend.mark());
}

void DeviceBatch::queue_pages(std::span<const Page> pages) {
  Backend& backend = *device_.backend;
  std::vector<Frame> on_host;  // to count tiles with
  std::vector<Frame> on_device;
  std::byte* free_memory = device_.workspace.data;
  int instructions = 0;
  for (const Page& page : pages) {
    backend.upload(free_memory, page.memory.data, page.uploaded_bytes);
    uploaded_bytes_ += static_cast<int64_t>(page.uploaded_bytes);
    for (const Entry& frame : page.frames) {
      on_host.push_back({page.memory.data + frame.uploaded_at});
      on_device.push_back({free_memory + frame.uploaded_at,
                           free_memory + page.uploaded_bytes + frame.scratch_at, frame.output});
      instructions = std::max(instructions, on_host.back().header().instruction_count);
    }
    free_memory += page.uploaded_bytes + page.scratch_bytes;
  }
  const size_t table_bytes = on_device.size() * sizeof(Frame);
  tables_.push_back(device_.pinned.lease_bytes(static_cast<int64_t>(table_bytes)));
  std::copy(on_device.begin(), on_device.end(), tables_.back().as<Frame>());
  backend.upload(free_memory, tables_.back().data, table_bytes);
  marks_.push_back(backend.mark());

  const auto launch = [&](Kernel kernel, int instruction) {
    const int most_tiles = with_kernel(kernel, [&](auto chosen) {
      int most = 0;
      for (const Frame& frame : on_host) most = std::max(most, chosen.tiles(frame, instruction));
      return most;
    });
    if (most_tiles == 0) return;
    backend.launch(kernel, reinterpret_cast<const Frame*>(free_memory),
                   static_cast<int>(on_host.size()), instruction, most_tiles);
  };
  launch(Kernel::segments, 0);
  launch(Kernel::color, 0);
  marks_.push_back(backend.mark());
  for (int instruction = 0; instruction < instructions; ++instruction) {
    for (const Kernel kernel : {Kernel::statistics, Kernel::resample, Kernel::rgb8_instruction,
                                Kernel::other_instruction}) {
      launch(kernel, instruction);
    }
  }
  marks_.push_back(backend.mark());
}

void DeviceBatch::queue_compositions(std::span<const Composition> compositions) {
  const size_t frame_bytes = compositions.size() * sizeof(Frame);
  const auto bytes = static_cast<int64_t>(frame_bytes + compositions.size() * sizeof(Compose));
  const Tensor on_host = tables_.emplace_back(device_.pinned.lease_bytes(bytes));
  const Tensor on_device = tables_.emplace_back(device_.batches->lease(DType::uint8, {bytes}));
  int most_tiles = 0;
  for (size_t i = 0; i < compositions.size(); ++i) {
    const size_t at = frame_bytes + i * sizeof(Compose);
    std::memcpy(on_host.data + at, &compositions[i].compose, sizeof(Compose));
    on_host.as<Frame>()[i] = {on_device.data + at, compositions[i].second, compositions[i].first};
    most_tiles = std::max(most_tiles, ComposeKernel::tiles({on_host.data + at}, 0));
  }
  device_.backend->upload(on_device.data, on_host.data, static_cast<size_t>(bytes));
  device_.backend->launch(Kernel::compose, on_device.as<const Frame>(),
                          static_cast<int>(compositions.size()), 0, most_tiles);
}

DeviceTimes DeviceBatch::wait() {
  marks_.back()->wait();
  may_be_in_use_ = false;
  std::array<int64_t, 3> stages{};
  for (size_t i = 1; i < marks_.size(); ++i) {
    stages[(i - 1) % 3] += marks_[i]->nanoseconds_since(*marks_[i - 1]);
  }
  return {stages[0], stages[1], stages[2], uploaded_bytes_};
}

}  // namespace stoker::device
