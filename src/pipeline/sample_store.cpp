#include "pipeline/sample_store.h"

#include "base/random.h"
#include "sample/blob.h"

namespace stoker {
namespace {

using Outcome = SharedBlobs::Outcome;

int64_t own_number(int64_t index, BlobOrigin origin) {
  return static_cast<int64_t>(make_key(index, origin.content));
}

}  // namespace

SampleStore::SampleStore(std::optional<uint64_t> identity, int64_t samples, size_t field_count,
                         CacheBudget budget)
    : field_count_(field_count) {
  if (DiskCache cache; identity && !cache.is_off()) {
    shared_.emplace(std::move(cache), *identity, samples, budget.total());
  }
  // What the shared file refuses would be refused on the same disk again, or exceed its limit.
  own_.emplace(budget.memory, shared_ ? 0 : budget.disk);
}

std::optional<uint64_t> SampleStore::Entry::content_at(uint64_t version) const {
  if (checked && (version == 0 || version == checked->version)) return checked->content;
  if (slot && version != 0 && version == slot->origin.version) return slot->origin.content;
  return std::nullopt;
}

SampleStore::Entry SampleStore::find(int64_t index) {
  Entry entry{index, shared_ ? shared_->find(index) : std::nullopt, std::nullopt};
  const std::lock_guard lock(mutex_);
  if (const auto found = checked_.find(index); found != checked_.end()) {
    entry.checked = found->second;
  }
  return entry;
}

bool SampleStore::load(const Entry& entry, BlobOrigin origin, Sample& sample, BufferPool& buffers) {
  std::optional<Tensor> blob = own_->find(own_number(entry.index, origin), buffers);
  if (!blob && shared_ && entry.slot && entry.slot->origin.content == origin.content) {
    blob = shared_->load(*entry.slot, buffers);
    const bool is_new_version = origin.version != 0 &&
                                origin.version != entry.slot->origin.version &&
                                !(entry.checked && entry.checked->version == origin.version);
    if (blob && is_new_version) shared_->set_version(*entry.slot, origin.version);
  }
  if (!blob) return false;
  from_blob(*blob, sample, field_count_);
  note_checked(entry.index, origin);
  return true;
}

bool SampleStore::has_room_for(int64_t bytes) {
  const Outcome outcome = shared_ ? shared_->forecast(bytes) : Outcome::unavailable;
  return outcome == Outcome::unavailable ? own_->has_room_for(bytes) : outcome == Outcome::kept;
}

bool SampleStore::wants(int64_t index, int64_t bytes) {
  if (const int64_t smallest = smallest_; smallest == 0 || bytes < smallest) smallest_ = bytes;
  return has_room_for(bytes) || (shared_ && shared_->find(index));
}

void SampleStore::keep(const Sample& sample, BlobOrigin origin) {
  if (!fits_in_blob(sample, field_count_)) return;
  const int64_t bytes = blob_size(sample, field_count_);
  if (!wants(sample.index, bytes)) return;
  Outcome outcome = Outcome::unavailable;
  if (shared_ && shared_->forecast(0) != Outcome::unavailable) {
    outcome = shared_->keep(sample.index, origin, to_blob(sample, field_count_, &scratch_));
  }
  if (outcome == Outcome::over_budget) return;
  if (outcome == Outcome::unavailable) {
    if (!own_->has_room_for(bytes)) return;
    own_->keep(own_number(sample.index, origin), to_blob(sample, field_count_, nullptr));
  }
  note_checked(sample.index, origin);
}

void SampleStore::note_checked(int64_t index, BlobOrigin origin) {
  const std::lock_guard lock(mutex_);
  checked_[index] = origin;
}

void SampleStore::hold_origin(const Sample& sample, std::optional<BlobOrigin> origin) {
  const std::lock_guard lock(mutex_);
  held_[&sample] = origin;
}

std::optional<BlobOrigin> SampleStore::take_origin(const Sample& sample) {
  const std::lock_guard lock(mutex_);
  const auto held = held_.extract(&sample);
  return held ? held.mapped() : std::nullopt;
}

}  // namespace stoker
