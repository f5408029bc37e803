#include "storage/kept_ranges.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/hash.h"
#include "base/random.h"
#include "base/system/thread_context.h"
#include "storage/blob_cache.h"
#include "storage/chunk.h"
#include "storage/shared_blobs.h"

namespace stoker {
namespace {

constexpr int64_t kKeptPieceBytes = 1 << 20;
constexpr int64_t kKeptFetchBytes = 16 << 20;  // so that most files are copied whole, at once

// The shared file's table has a slot for each piece, which is found by trying neighbours.
constexpr int64_t kSlotsForPiece = 4;
constexpr int64_t kSlotsTried = 16;
constexpr int64_t kMostPiecesOfFile = 4096;  // on average

struct PieceKey {
  uint64_t place;
  uint64_t version;
  bool outlasts_run;

  int64_t number(int64_t attempt) const { return static_cast<int64_t>(place >> 2) + attempt; }
  int64_t own_number() const { return static_cast<int64_t>(make_key(place, version)); }
};

}  // namespace

class KeptRanges::Pieces {
 public:
  explicit Pieces(const KeptRanges& owner)
      : own_(owner.memory_budget_, owner.disk_budget_), shared_(open_shared(owner)) {}

  std::optional<Tensor> find(const PieceKey& key) {
    for (int64_t i = 0; is_shared(key) && i < kSlotsTried; ++i) {
      const std::optional<SharedBlobs::Slot> slot = shared_->find(key.number(i));
      if (slot && slot->origin.content == key.version) return shared_->load(*slot, buffers_);
    }
    return own_.find(key.own_number(), buffers_);
  }

  bool has_room_for(const PieceKey& key, int64_t bytes) {
    const Outcome outcome = is_shared(key) ? shared_->forecast(bytes) : Outcome::unavailable;
    return outcome == Outcome::unavailable ? own_.has_room_for(bytes) : outcome == Outcome::kept;
  }

  void keep(const PieceKey& key, const Tensor& piece) {
    Outcome outcome = Outcome::unavailable;
    for (int64_t i = 0; is_shared(key) && i < kSlotsTried; ++i) {
      // A slot that belongs to another piece counts as over the budget.
      outcome = shared_->keep(key.number(i), {key.version}, piece);
      if (outcome != Outcome::over_budget || !has_room_for(key, piece.shape[0])) break;
    }
    if (outcome != Outcome::unavailable) return;
    own_.keep(key.own_number(), Tensor::copy_of(piece.dtype, piece.shape, piece.data));
  }

  // Threads that want the same bytes take turns, so that only one fetches them.
  std::timed_mutex& turn_for(const PieceKey& key) { return turns_[key.place % turns_.size()]; }

 private:
  using Outcome = SharedBlobs::Outcome;

  static std::unique_ptr<SharedBlobs> open_shared(const KeptRanges& owner) {
    DiskCache cache;
    if (cache.is_off()) return nullptr;
    const int64_t budget =
        owner.memory_budget_ + std::min(owner.disk_budget_, INT64_MAX - owner.memory_budget_);
    const int64_t pieces =
        owner.files_ + std::min(budget / kKeptPieceBytes, owner.files_ * kMostPiecesOfFile);
    const int64_t slots = kSlotsForPiece * pieces + kSlotsTried;
    return std::make_unique<SharedBlobs>(std::move(cache), make_key(owner.identity_, slots), slots,
                                         budget);
  }

  bool is_shared(const PieceKey& key) const { return shared_ && key.outlasts_run; }

  BlobCache own_;
  std::unique_ptr<SharedBlobs> shared_;
  BufferPool buffers_;
  std::array<std::timed_mutex, 1024> turns_;
};

// The range's own storage, except that it reads that range from the pieces.
class KeptRanges::KeptFile final : public Storage {
 public:
  KeptFile(std::shared_ptr<KeptRanges> owner, FileRange range)
      : owner_(std::move(owner)), range_(std::move(range)), storage_(*range_.storage) {}

  bool is_remote() const override { return storage_.is_remote(); }
  std::string absolute(const std::string& path) const override { return storage_.absolute(path); }
  std::vector<std::optional<FileEntry>> look_up(
      const std::vector<std::string>& paths) const override {
    return storage_.look_up(paths);
  }
  std::vector<FileEntry> match(const std::string& pattern) const override {
    return storage_.match(pattern);
  }
  std::vector<ListedFolder> list(const std::string& root,
                                 const ListingRules& rules) const override {
    return storage_.list(root, rules);
  }
  std::vector<std::string> children(const std::string& folder) const override {
    return storage_.children(folder);
  }
  Tensor read(const std::string& path, BufferPool* buffers) const override {
    return storage_.read(path, buffers);
  }

  Tensor read_range(const FileEntry& file, int64_t offset, int64_t count,
                    BufferPool* buffers) const override {
    const Tensor bytes =
        buffers != nullptr ? buffers->lease_bytes(count) : Tensor::allocate(DType::uint8, {count});
    Chunk held;
    for (int64_t done = 0; done < count;) {
      const int64_t at = offset - range_.offset + done;
      if (!held.holds(at, at + 1)) held = find_or_fetch(at - at % kKeptPieceBytes);
      if (!held.holds(at, at + 1)) return storage_.read_range(file, offset, count, buffers);
      const int64_t part = std::min(count - done, held.end() - at);
      std::memcpy(bytes.data + done, held.bytes.data + (at - held.offset), part);
      done += part;
    }
    return bytes;
  }

 private:
  PieceKey key_at(int64_t start) const {
    const FileEntry& file = range_.file;
    return {hash_text(storage_.absolute(file.path), range_.offset + start),
            hash_text(file.version, make_key(file.size, range_.size)), !file.version.empty()};
  }

  // Empty if the piece is not kept, and there is no room for it.
  Chunk find_or_fetch(int64_t start) const {
    Pieces& pieces = owner_->pieces_.get(*owner_);
    const PieceKey key = key_at(start);
    if (std::optional<Tensor> piece = pieces.find(key)) return {start, *std::move(piece)};
    const int64_t first = start - start % kKeptFetchBytes;
    const int64_t count = std::min(kKeptFetchBytes, range_.size - first);
    if (!pieces.has_room_for(key, count)) return {};
    const auto turn = lock_interruptibly(pieces.turn_for(key_at(first)));
    if (std::optional<Tensor> piece = pieces.find(key)) return {start, *std::move(piece)};
    Chunk fetched{first, storage_.read_range(range_.file, range_.offset + first, count, nullptr)};
    for (int64_t at = first; at < fetched.end(); at += kKeptPieceBytes) {
      pieces.keep(key_at(at),
                  fetched.part(at, std::min(at + kKeptPieceBytes, fetched.end())).bytes);
    }
    return fetched;
  }

  std::shared_ptr<KeptRanges> owner_;
  FileRange range_;
  const Storage& storage_;
};

KeptRanges::KeptRanges(uint64_t identity, int64_t files, int64_t memory_budget, int64_t disk_budget)
    : identity_(identity),
      files_(files),
      memory_budget_(memory_budget),
      disk_budget_(disk_budget) {}

KeptRanges::~KeptRanges() = default;

FileRange KeptRanges::keep(FileRange range) {
  if (range.storage) range.storage = std::make_shared<KeptFile>(shared_from_this(), range);
  return range;
}

}  // namespace stoker
