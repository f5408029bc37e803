#pragma once

#include <iterator>
#include <memory>
#include <optional>
#include <string>

#include "stoker/batch.h"
#include "stoker/cursor.h"
#include "stoker/export.h"
#include "stoker/pipeline.h"

namespace stoker {

class HostQueue;

// Threads, buffers and a position in a pipeline. Threads start with the first batch.
//
//   for (const Batch& batch : loader) ...   // one epoch; looping again gives the next
class STOKER_API Loader {
 public:
  class Iterator;

  // `options` are those of Python's Pipeline.loader(), such as {{"threads", 4}}, and
  // "channels_first", which gives NCHW images unless an op chose a layout.
  explicit Loader(const Pipeline& pipeline, const Dict& options = {});
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader();

  // Batches an epoch; empty if it never ends.
  std::optional<int64_t> size() const;
  std::vector<std::string> column_names() const;
  int threads() const;

  // A whole new epoch, even if the last was left early. An endless pipeline continues, and so does
  // a state that was just loaded. To look at a batch without using an epoch up, call batch().
  Iterator begin();
  std::default_sentinel_t end() const { return {}; }

  // Any batch, leaving the position alone. Asking for them in order keeps the prefetching useful.
  Batch batch(int64_t epoch, int64_t number) { return fetch(cursor_at(epoch, number)); }

  // The epoch advances by itself when its last batch is delivered.
  int64_t epoch() const;
  void set_epoch(int64_t epoch);

  // Counts batches delivered, not prefetched. It loads at any thread count and world size.
  Value state() const;
  void load_state(const Value& state);

  // What is read, by which threads, and how each field reaches the batch, in a few lines of text.
  std::string plan() const;

  Value stats() const;
  void close();

  // What Iterator is made of. start() is where an iteration begins, and is empty if the epoch is.
  // deliver() moves the position past the batch at `cursor`, and fetch() does not; after() is empty
  // at the epoch's end.
  std::optional<Cursor> start() const;
  Batch deliver(Cursor cursor);
  Batch fetch(Cursor cursor);
  Cursor cursor_at(int64_t epoch, int64_t number) const;
  std::optional<Cursor> after(Cursor cursor) const;

  // For language bindings: the calls that the host's threads must serve, or null if none can come.
  std::shared_ptr<HostQueue> host_queue() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class STOKER_API Loader::Iterator {
 public:
  explicit Iterator(Loader& loader);

  const Batch& operator*();
  Iterator& operator++();
  bool operator==(std::default_sentinel_t /*end*/) const { return !cursor_; }

 private:
  Loader* loader_;
  std::optional<Cursor> cursor_;
  std::optional<Batch> batch_;
};

}  // namespace stoker
