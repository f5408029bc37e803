#include "record/columnar/page_cache.h"

#include "base/system/thread_context.h"

namespace stoker {

Page PageCache::get(Key key, const std::function<Page()>& load) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Entry>& listed = entries_[key];
  if (!listed) {
    listed = std::make_shared<Entry>();
    listed->in_order = by_use_.insert(by_use_.end(), key);
  }
  const std::shared_ptr<Entry> entry = listed;
  entry->last_use = ++uses_;
  by_use_.splice(by_use_.end(), by_use_, entry->in_order);
  lock.unlock();

  const auto loading = lock_interruptibly(entry->loading);
  if (entry->is_loaded) return entry->page;
  entry->page = load();
  entry->is_loaded = true;

  lock.lock();
  if (const auto found = entries_.find(key); found != entries_.end() && found->second == entry) {
    entry->bytes = std::ssize(entry->page.head.bytes()) + std::ssize(entry->page.content.bytes());
    held_ += entry->bytes;
    by_use_.splice(by_use_.end(), by_use_, entry->in_order);
    while (should_drop_oldest()) remove(by_use_.front());
  }
  return entry->page;
}

// A page at the end of a block is left partly read, so those that lie unused get less room.
bool PageCache::should_drop_oldest() const {
  constexpr int64_t kUsesUntilStale = 2048;
  const bool is_stale = uses_ - entries_.at(by_use_.front())->last_use > kUsesUntilStale;
  return by_use_.size() > 1 && held_ > (is_stale ? capacity_ / 4 : capacity_);
}

void PageCache::count_row(Key key, int64_t rows) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found != entries_.end() && ++found->second->rows_read >= rows) remove(key);
}

void PageCache::remove(Key key) {
  const auto removed = entries_.extract(key);
  held_ -= removed.mapped()->bytes;
  by_use_.erase(removed.mapped()->in_order);
}

}  // namespace stoker
