#include "storage/shared_blobs.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/fail.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/system/system.h"
#include "stoker/warning.h"

namespace stoker {
namespace {

// Each blob follows its checksum, which is padded to keep the blob aligned in memory.
constexpr int64_t kChecksumBytes = 64;
constexpr int64_t kSlotBytes = 64;  // The header takes as many.

// A huge source with a small budget needs few slots. Numbers then share them, first come.
constexpr int64_t kBudgetForSlot = 1024;

// A writer may wait for a busy disk while it has the lock, or may have been stopped, as by Ctrl-Z.
constexpr std::chrono::milliseconds kPatienceForLock{3000};
constexpr std::chrono::milliseconds kPatienceAfterTimeout{20};

constexpr int64_t kRestNanoseconds = 5'000'000'000;
constexpr int64_t kLargestGrowth = 16 << 20;

// A slot or the header as it is stored, so that a torn or damaged one is recognised.
template <class T>
struct Sealed {
  T value;
  uint64_t seal;

  static uint64_t seal_of(const T& value) {
    static_assert(std::has_unique_object_representations_v<T> && sizeof(Sealed) <= kSlotBytes);
    return hash_text({reinterpret_cast<const char*>(&value), sizeof(value)});
  }

  static std::optional<T> read(int descriptor, int64_t offset) {
    Sealed stored{};
    const bool is_sound = pread(descriptor, &stored, sizeof(stored), offset) == sizeof(stored) &&
                          stored.seal == seal_of(stored.value);
    return is_sound ? std::optional(stored.value) : std::nullopt;
  }
};

int64_t slot_count(int64_t count, int64_t budget) {
  const auto affordable = std::bit_ceil(static_cast<uint64_t>(budget / kBudgetForSlot));
  return std::clamp<int64_t>(count, 1, static_cast<int64_t>(affordable));
}

}  // namespace

SharedBlobs::SharedBlobs(DiskCache cache, uint64_t subject, int64_t count, int64_t budget)
    : cache_(std::move(cache)),
      budget_(budget),
      slots_(slot_count(count, budget)),
      data_start_((1 + slots_) * kSlotBytes),
      subject_(make_key(subject, slots_, geteuid())),
      path_(cache_.path_of({CacheKind::samples, subject_, 0})) {
  try {
    open_file();
  } catch (const Error& error) {
    rest(error);
  }
}

SharedBlobs::~SharedBlobs() {
  if (descriptor_ >= 0) close(descriptor_);
}

void SharedBlobs::open_file() {
  std::error_code ignored;  // Opening the file reports it.
  std::filesystem::create_directories(cache_.folder_of(CacheKind::samples), ignored);
  constexpr int kFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  int opened = open(path_.c_str(), O_RDWR | O_CREAT | kFlags, 0600);
  const int failure = opened < 0 ? errno : 0;
  if (opened < 0) opened = open(path_.c_str(), O_RDONLY | kFlags);
  if (opened < 0) fail_on_file(path_, "write the file", failure);
  // In a shared folder, another user could put a file here to read the samples or to alter them.
  struct stat status {};
  if (fstat(opened, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    close(opened);
    fail(ErrorKind::read, "{}: other users have access to this file.", path_);
  }
  mark_as_in_use(opened);
  mark_as_used(path_);
  if (descriptor_ < 0) {
    descriptor_ = opened;
    return;
  }
  // Other threads may be reading, so the descriptor keeps its number.
  dup2(opened, descriptor_);
  fcntl(descriptor_, F_SETFD, FD_CLOEXEC);
  close(opened);
}

int64_t SharedBlobs::slot_offset(int64_t number) const {
  return (1 + number % slots_) * kSlotBytes;
}

SharedBlobs::Header SharedBlobs::read_header() const {
  return Sealed<Header>::read(descriptor_, 0).value_or(Header{});
}

std::optional<SharedBlobs::Slot> SharedBlobs::slot_for(int64_t number) const {
  return Sealed<Slot>::read(descriptor_, slot_offset(number));
}

std::optional<SharedBlobs::Slot> SharedBlobs::find(int64_t number) const {
  const std::optional<Slot> slot = slot_for(number);
  return slot && slot->number == number ? slot : std::nullopt;
}

uint64_t SharedBlobs::checksum(const Slot& slot, const Tensor& blob) const {
  return hash_text(blob.text(), make_key(subject_, slot.number, slot.origin.content));
}

std::optional<Tensor> SharedBlobs::load(const Slot& slot, BufferPool& buffers) const {
  const int64_t size = kChecksumBytes + slot.size;
  const Tensor stored = buffers.lease_bytes(size);
  for (int64_t done = 0; done < size;) {
    const ssize_t count = pread(descriptor_, stored.data + done, size - done, slot.offset + done);
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    done += std::max<ssize_t>(count, 0);
  }
  const Tensor blob{DType::uint8, {slot.size}, stored.data + kChecksumBytes, stored.owner};
  return *stored.as<uint64_t>() == checksum(slot, blob) ? std::optional(blob) : std::nullopt;
}

SharedBlobs::Outcome SharedBlobs::forecast(int64_t bytes) const {
  if (read_header().used + kChecksumBytes + bytes > budget_) return Outcome::over_budget;
  return is_resting() ? Outcome::unavailable : Outcome::kept;
}

SharedBlobs::Outcome SharedBlobs::keep(int64_t number, BlobOrigin origin, const Tensor& blob) try {
  std::optional<Slot> slot;
  {
    const std::lock_guard lock(mutex_);
    if (is_resting()) return Outcome::unavailable;
    const SizeLedger ledger(cache_.folder(),
                            was_locked_out_ ? kPatienceAfterTimeout : kPatienceForLock);
    was_locked_out_ = ledger.has_timed_out();
    if (was_locked_out_) {
      fail(ErrorKind::read, "{}: another process keeps the cache locked.", cache_.folder());
    }
    slot = take_space(ledger, number, blob.shape[0]);
    if (!slot) return Outcome::over_budget;
    slot->origin = origin;
    write_slot(number, slot);
  }
  const std::array<uint64_t, kChecksumBytes / sizeof(uint64_t)> sum = {checksum(*slot, blob)};
  write(slot->offset, sum.data(), kChecksumBytes);
  write(slot->offset + kChecksumBytes, blob.data, blob.size_in_bytes());
  return Outcome::kept;
} catch (const Error& error) {
  rest(error);
  return Outcome::unavailable;
}

void SharedBlobs::set_version(Slot slot, uint64_t version) try {
  slot.origin.version = version;
  write_slot(slot.number, slot);
} catch (const Error&) {
  // The next run compares the content again.
}

// Opens the file anew if it has been deleted, as by `stoker cache clear`.
int64_t SharedBlobs::current_file_size() {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0 || status.st_nlink == 0) {
    open_file();
    fstat(descriptor_, &status);
  }
  if ((fcntl(descriptor_, F_GETFL) & O_ACCMODE) == O_RDONLY) {
    fail(ErrorKind::read, "{}: the file is read-only.", path_);
  }
  return status.st_size;
}

std::optional<SharedBlobs::Slot> SharedBlobs::take_space(const SizeLedger& ledger, int64_t number,
                                                         int64_t size) {
  const int64_t file_size = current_file_size();
  const int64_t capacity = kChecksumBytes + size;
  Header header = read_header();
  const auto write_header = [&] {
    const Sealed<Header> sealed{header, Sealed<Header>::seal_of(header)};
    write(0, &sealed, sizeof(sealed));
  };
  std::optional<Slot> slot = slot_for(number);
  if (slot && slot->offset + slot->capacity <= data_start_ + header.used) {
    if (slot->number != number) return std::nullopt;
    slot->size = size;
    if (capacity <= slot->capacity) return slot;
    header.wasted += slot->capacity;
    write_slot(number, std::nullopt);
    write_header();
  }
  if (header.used + capacity > budget_) {
    if (header.wasted <= header.used / 8) return std::nullopt;
    // So many samples have changed that starting again is better than staying full of old ones.
    if (ftruncate(descriptor_, 0) != 0 || ftruncate(descriptor_, file_size) != 0) {
      fail_on_file(path_, "write the file", errno);
    }
    header = {};
    if (capacity > budget_) return std::nullopt;
  }
  const int64_t offset = data_start_ + header.used;
  if (offset + capacity > file_size) grow(ledger, file_size, offset + capacity);
  header.used += capacity;
  write_header();
  return Slot{number, {}, offset, size, capacity};
}

void SharedBlobs::grow(const SizeLedger& ledger, int64_t size, int64_t needed) const {
  mark_as_in_use(descriptor_);
  const int64_t wanted = needed + std::min(needed / 64, kLargestGrowth);
  if (!cache_.reserve(ledger, size, wanted)) {
    fail(ErrorKind::read, "The disk cache has reached its limit, which STOKER_CACHE_LIMIT sets.");
  }
  if (ftruncate(descriptor_, wanted) != 0) fail_on_file(path_, "write the file", errno);
}

void SharedBlobs::write_slot(int64_t number, const std::optional<Slot>& slot) const {
  Sealed<Slot> sealed{};
  if (slot) sealed = {*slot, Sealed<Slot>::seal_of(*slot)};
  write(slot_offset(number), &sealed, sizeof(sealed));
}

void SharedBlobs::write(int64_t offset, const void* bytes, size_t count) const {
  write_at(descriptor_, offset, {static_cast<const uint8_t*>(bytes), count}, path_);
}

bool SharedBlobs::is_resting() const { return wall_nanoseconds() < resting_until_; }

void SharedBlobs::rest(const Error& cause) {
  if (resting_until_.exchange(wall_nanoseconds() + kRestNanoseconds) != 0) return;
  warn(fmt::format("cache: no more samples go to disk. {} STOKER_CACHE_DIR chooses another folder.",
                   cause.what()));
}

}  // namespace stoker
