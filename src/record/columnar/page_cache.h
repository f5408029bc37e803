#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "stoker/tensor.h"

namespace stoker {

// The values of several rows, which can only be fetched or decompressed together.
struct Page {
  Tensor head;  // what says where each value lies
  Tensor content;
};

// Keeps a page until each of its rows has been read, or until newer pages need its room. Any number
// of threads may use it.
class PageCache {
 public:
  using Key = std::pair<const void*, int64_t>;  // an owner, and its number for the page

  explicit PageCache(int64_t capacity) : capacity_(capacity) {}

  // Only one thread loads a page, and the others wait for it.
  Page get(Key key, const std::function<Page()>& load);

  // Notes that one row was read, of the `rows` that the page has.
  void count_row(Key key, int64_t rows);

 private:
  struct Entry {
    std::timed_mutex loading;
    bool is_loaded = false;
    Page page;

    // The cache's own mutex guards these.
    std::list<Key>::iterator in_order;
    int64_t bytes = 0;
    int64_t rows_read = 0;
    int64_t last_use = 0;
  };

  bool should_drop_oldest() const;
  void remove(Key key);

  const int64_t capacity_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Entry>> entries_;
  std::list<Key> by_use_;  // with the least recent first
  int64_t held_ = 0;
  int64_t uses_ = 0;
};

}  // namespace stoker
