#include "video/decoder_pool.h"

#include <condition_variable>
#include <list>
#include <thread>

#include "base/memory/free_memory.h"
#include "base/system/process_local.h"
#include "base/system/system.h"
#include "base/system/thread_context.h"
#include "storage/cache_folder.h"
#include "video/frame_decoder.h"

namespace stoker::video {
namespace {

constexpr int64_t kDefaultBudget = 600'000'000;

// A clip that has not gone on for this long has probably failed, or was dropped.
constexpr int64_t kAbandonedAfterNanoseconds = 1'000'000'000;

// What a larger decoder frees would otherwise stay with each thread that it has passed through.
constexpr int64_t kLargeDecoderBytes = 64'000'000;

// Motion vectors and other tables add about a third to a frame's samples.
int64_t decoder_bytes(Size size, int depth, int frames) {
  return std::min(size.area(), kMostPixels) * (depth > 8 ? 4 : 2) * frames;
}

}  // namespace

struct Slot {
  int64_t bytes = 0;
  FrameDecoder decoder = {};
  uint64_t serial = 0;  // of the selection that it served last
  std::thread::id user = {};
  bool is_busy = true;
  int64_t kept_until = 0;  // for that selection's next frame

  bool is_free() const { return !is_busy && wall_nanoseconds() >= kept_until; }
};

class DecoderPool {
 public:
  static DecoderPool& of_process() {
    static auto& pool = *new ProcessLocal<DecoderPool>;  // Threads may still use it during exit.
    return pool.get();
  }

  Slot& take(uint64_t serial, int64_t bytes) {
    std::unique_lock lock(mutex_);
    for (;;) {
      if (Slot* slot = choose(serial, bytes)) {
        slot->is_busy = true;
        slot->user = std::this_thread::get_id();
        return *slot;
      }
      changed_.wait_for(lock, kInterruptPeriod);
      lock.unlock();
      check_interrupt();
      lock.lock();
    }
  }

  void give_back(Slot& slot, uint64_t serial, bool is_finished) {
    const std::scoped_lock lock(mutex_);
    slot.is_busy = false;
    slot.serial = serial;
    slot.kept_until = is_finished ? 0 : wall_nanoseconds() + kAbandonedAfterNanoseconds;
    if (serial == 0) slots_.remove_if([&](const Slot& each) { return &each == &slot; });
    if (is_finished) changed_.notify_all();
  }

  void release_own() {
    const std::scoped_lock lock(mutex_);
    slots_.remove_if(
        [](const Slot& slot) { return !slot.is_busy && slot.user == std::this_thread::get_id(); });
    changed_.notify_all();
  }

 private:
  Slot* find(const auto& suits) {
    const auto found = std::ranges::find_if(slots_, suits);
    return found != slots_.end() ? &*found : nullptr;
  }

  bool has_room_for(int64_t bytes) const {
    for (const Slot& slot : slots_) bytes += slot.bytes;
    return bytes <= budget_ || slots_.empty();
  }

  bool drop_free_slot() {
    const auto unused = std::ranges::find_if(slots_, &Slot::is_free);
    if (unused == slots_.end()) return false;
    slots_.erase(unused);
    return true;
  }

  Slot* choose(uint64_t serial, int64_t bytes) {
    if (serial != 0) {
      Slot* slot = find([&](const Slot& each) { return !each.is_busy && each.serial == serial; });
      if (slot != nullptr) return slot;
      while (slots_.size() > 1 && !has_room_for(0) && drop_free_slot()) continue;
      // A decoder that is used again has the memory of its frames at hand.
      const bool is_full = !has_room_for(bytes);
      slot = find([&](const Slot& each) {
        return each.is_free() && (each.user == std::this_thread::get_id() || is_full) &&
               (bytes <= each.bytes || has_room_for(bytes - each.bytes));
      });
      if (slot != nullptr) slot->bytes = bytes;
      if (slot != nullptr) return slot;
    }
    while (!has_room_for(bytes) && drop_free_slot()) continue;
    // A mosaic's clips go on together, so threads could all wait for room while they keep some.
    // The one with the oldest slot may therefore exceed the budget.
    const bool may_go_on = has_room_for(bytes) || slots_.front().user == std::this_thread::get_id();
    return may_go_on ? &slots_.emplace_back(Slot{bytes}) : nullptr;
  }

  const int64_t budget_ = size_in_environment("STOKER_VIDEO_MEMORY").value_or(kDefaultBudget);
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Slot> slots_;
};

struct DecodingThread {
  bool has_lease = false;
  bool has_decoded = false;

  ~DecodingThread() {
    if (has_decoded) release_own_decoders();
  }
};

static thread_local DecodingThread decoding_thread;

class DecoderRoom::Lease {
 public:
  Lease(const Selection* selection, int64_t bytes)
      : selection_(selection), slot_(pool_.take(serial(), bytes)) {
    decoding_thread.has_lease = decoding_thread.has_decoded = true;
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  ~Lease() {
    decoding_thread.has_lease = false;
    const bool is_large = slot_.bytes > kLargeDecoderBytes;
    pool_.give_back(slot_, serial(), is_finished_);
    if (is_large && is_finished_) release_free_memory();
  }

  Picture decode(Selection& selection, int64_t frame) {
    Picture picture = slot_.decoder.decode(selection, frame);
    is_finished_ = frame == selection.last_asked();
    return picture;
  }

 private:
  uint64_t serial() const { return selection_ != nullptr ? selection_->serial() : 0; }

  DecoderPool& pool_ = DecoderPool::of_process();
  const Selection* selection_;
  Slot& slot_;
  bool is_finished_ = true;
};

DecoderRoom::DecoderRoom(Size size, int frames) {
  constexpr int kAssumedDepth = 10;
  if (decoding_thread.has_lease) return;
  lease_ = std::make_unique<Lease>(nullptr, decoder_bytes(size, kAssumedDepth, frames));
}

DecoderRoom::~DecoderRoom() = default;

Picture decode_frame(Selection& selection, int64_t frame) {
  const VideoIndex& index = selection.index();
  const int64_t one = decoder_bytes(index.size, index.depth, 1);
  const int64_t held = std::min(FrameDecoder::kMostHeldBytes, one * std::ssize(selection.wanted()));
  return DecoderRoom::Lease(&selection, one * kUsualDecoderFrames + held).decode(selection, frame);
}

void release_own_decoders() { DecoderPool::of_process().release_own(); }

}  // namespace stoker::video
