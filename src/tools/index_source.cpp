#include "tools/index_source.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/fail.h"
#include "base/system/parallel.h"
#include "base/system/thread_context.h"
#include "base/text.h"
#include "engine/sample_error.h"
#include "image/codec/jpeg/baseline_decoder.h"
#include "image/codec/seek_index_store.h"
#include "storage/disk_cache.h"

namespace stoker {
namespace {

class SourceIndexer {
 public:
  SourceIndexer(const Source& source, const DiskCache& cache)
      : source_(source), store_(cache.folder(), source.cache_name(), 0), limit_(cache.limit()) {
    for (const FieldSpec& field : source.schema().fields) wanted_.push_back(field.is_raster());
  }

  Dict run(int threads, int64_t first, int64_t last) {
    constexpr int64_t kSamplesAtOnce = 64;  // neighbours, which a remote source reads together
    const int64_t size = last - first;
    const auto index_some = [&](int64_t number) {
      check_size();
      jpeg::BaselineDecoder decoder(&store_);
      const int64_t start = first + number * kSamplesAtOnce;
      for (int64_t index = start; index < std::min(start + kSamplesAtOnce, last); ++index) {
        check_interrupt();
        index_sample(index, decoder);
        report_progress("Indexing samples", ++samples_, size);
        check_writes();
      }
    };
    parallel_for((size + kSamplesAtOnce - 1) / kSamplesAtOnce, threads, index_some,
                 [&](int64_t) { report_progress("Indexing samples", samples_, size); });
    store_.flush();
    check_writes();
    check_size();
    const SeekIndexStore::Counters counters = store_.counters();
    return {{"samples", size},
            {"indexed", indexed_.load()},
            {"built", counters.built},
            {"too_small", too_small_.load()},
            {"other", other_.load()},
            {"unreadable", unreadable_},
            {"first_unreadable", unreadable_ > 0 ? Value(first_error_) : Value()},
            {"file_bytes", indexed_bytes_.load()},
            {"index_bytes", counters.disk_bytes},
            {"folder", store_.folder()}};
  }

 private:
  void index_sample(int64_t index, jpeg::BaselineDecoder& decoder) {
    Sample sample{
        .schema = &source_.schema(), .fields = std::vector<Field>(wanted_.size()), .index = index};
    try {
      source_.read(sample, {buffers_, wanted_});
    } catch (const Error& error) {
      if (!is_bad_sample(std::current_exception(), FailedIn::reading)) throw;
      const std::scoped_lock lock(error_mutex_);
      if (unreadable_++ == 0 || index < first_error_index_) {
        first_error_index_ = index;
        first_error_ = error.what();
      }
      return;
    }
    for (const Field& field : sample.fields) {
      for (const EncodedFrame& frame : field.encoded) index_file(frame.file.bytes(), decoder);
    }
  }

  void index_file(FileBytes file, jpeg::BaselineDecoder& decoder) {
    const std::optional<jpeg::IndexedFile> indexed = decoder.index(file);
    if (!indexed) {
      ++other_;
    } else if (!jpeg::can_afford_index(indexed->header, file.size())) {
      ++too_small_;
    } else {
      ++indexed_;
      indexed_bytes_ += std::ssize(file);
    }
  }

  void check_writes() const {
    const std::string error = store_.last_write_error();
    if (error.empty()) return;
    fail(ErrorKind::read, "{}\nSet STOKER_CACHE_DIR to a folder that can hold the index.", error);
  }

  // Going on would only evict the index's own beginning.
  void check_size() const {
    if (limit_ > 0 && store_.counters().disk_bytes <= limit_) return;
    fail(ErrorKind::usage,
         "the index does not fit in the cache's limit of {} bytes. Raise STOKER_CACHE_LIMIT.",
         with_commas(limit_));
  }

  const Source& source_;
  SeekIndexStore store_;
  const int64_t limit_;
  BufferPool buffers_;
  std::vector<bool> wanted_;
  std::atomic<int64_t> samples_ = 0;
  std::atomic<int64_t> indexed_ = 0;
  std::atomic<int64_t> indexed_bytes_ = 0;
  std::atomic<int64_t> too_small_ = 0;
  std::atomic<int64_t> other_ = 0;

  std::mutex error_mutex_;
  int64_t unreadable_ = 0;
  int64_t first_error_index_ = 0;
  std::string first_error_;
};

}  // namespace

Dict index_source(const Source& source, int threads, int64_t first, int64_t last) {
  if (first < 0 || first > last || last > source.size()) {
    fail(ErrorKind::argument, "samples {} to {} are not among the source's {}.", first, last,
         source.size());
  }
  const DiskCache cache;
  if (cache.folder().empty()) {
    fail(ErrorKind::usage, "there is no cache folder to hold the index. Set STOKER_CACHE_DIR.");
  }
  return SourceIndexer(source, cache).run(threads, first, last);
}

}  // namespace stoker
