#include "image/gpu/skim.h"

#include <bit>
#include <cstring>

#include "base/fail.h"
#include "base/memory/streaming_copy.h"
#include "image/gpu/skim_kernel.h"

namespace stoker::device {
namespace {

// Few sizes of pinned buffer keep the pool from allocating, which takes a millisecond each time.
constexpr size_t kLeastPinnedBytes = size_t{2} << 20;

}  // namespace

Skim::Skim(Device& device, std::span<const UnindexedFile> files) : entries_(files.size()) {
  results_at_ = aligned_for_device(files.size() * sizeof(Frame));
  size_t result_bytes = 0;
  int frames = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    const auto& [bytes, header] = files[i];
    const int segment_mcus = jpeg::choose_segment_mcus(header, bytes.size());
    const size_t points = size_t{1} * segments_per_row(header, segment_mcus) * header.mcu_rows;
    const size_t task = aligned_for_device(sizeof(SkimTask) + bytes.size() - header.scan_start);
    const size_t result = aligned_for_device(sizeof(SkimResult) + points * sizeof(jpeg::SeekPoint));
    if (results_at_ + task + result_bytes + result > SkimLane::kBytes) continue;
    entries_[i] = {results_at_, result_bytes, points, segment_mcus};
    results_at_ += task;
    result_bytes += result;
    ++frames;
  }
  if (frames == 0) return;
  const size_t size = std::bit_ceil(std::max(results_at_ + result_bytes, kLeastPinnedBytes));
  pinned_ = device.pinned.lease_bytes(static_cast<int64_t>(size));
  for (size_t i = 0; i < files.size(); ++i) {
    if (entries_[i].points == 0) continue;
    const std::span entropy = std::as_bytes(files[i].bytes.subspan(files[i].header.scan_start));
    const SkimTask task{files[i].header, entries_[i].segment_mcus,
                        static_cast<uint32_t>(entropy.size())};
    std::byte* room = pinned_.data + entries_[i].task_at;
    std::memcpy(room, &task, sizeof(task));
    copy_past_cache(room + sizeof(task), entropy.data(), entropy.size());
  }
  queue(device.next_skim_lane(), frames, result_bytes);
}

// The lane's stream runs one skim after another, so each may use all of the lane's memory.
void Skim::queue(SkimLane& lane, int frames, size_t result_bytes) {
  const std::lock_guard lock(lane.queueing);
  std::byte* const memory = lane.memory.data;
  if (memory == nullptr) fail(ErrorKind::usage, "the loader was closed");
  Frame* frame = pinned_.as<Frame>();
  for (const Entry& entry : entries_) {
    if (entry.points == 0) continue;
    *frame++ = {memory + entry.task_at, nullptr, memory + results_at_ + entry.result_at};
  }
  Backend& backend = *lane.backend;
  backend.upload(memory, pinned_.data, results_at_);
  backend.zero(memory + results_at_, result_bytes);
  backend.launch(Kernel::skim, reinterpret_cast<const Frame*>(memory), frames, 0, 1);
  backend.download(pinned_.data + results_at_, memory + results_at_, result_bytes);
  done_ = backend.mark();
}

Skim::~Skim() {
  try {
    wait();
  } catch (const Error&) {  // a device that has failed writes nothing more
    return;
  }
}

void Skim::wait() {
  if (done_) done_->wait();
  done_.reset();
}

std::optional<jpeg::SeekIndex> Skim::index(size_t file) {
  const Entry& entry = entries_[file];
  if (entry.points == 0) return std::nullopt;
  wait();
  auto& result = *reinterpret_cast<SkimResult*>(pinned_.data + results_at_ + entry.result_at);
  if (result.scan_end == 0) return std::nullopt;
  return jpeg::SeekIndex{
      entry.segment_mcus, result.scan_end, {result.points(), result.points() + entry.points}};
}

}  // namespace stoker::device
