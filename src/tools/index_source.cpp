#include "tools/index_source.h"

#include <atomic>
#include <mutex>

#include "base/fail.h"
#include "base/text.h"
#include "engine/sample_error.h"
#include "image/codec/jpeg/baseline_decoder.h"
#include "image/codec/jpeg/progressive/progressive_decoder.h"
#include "image/codec/seek_index_store.h"
#include "source/scan.h"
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
    scan(source_, indices_between(first, last), {"Indexing samples", wanted_, threads},
         [&](ScanPart& part) {
           check_size();
           Decoders decoders{jpeg::BaselineDecoder(&store_), jpeg::ProgressiveDecoder(&store_)};
           while (part.next()) {
             index_sample(part, decoders);
             check_writes();
           }
         });
    store_.flush();
    check_writes();
    check_size();
    const SeekIndexStore::Counters counters = store_.counters();
    return {{"samples", last - first},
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
  struct Decoders {
    jpeg::BaselineDecoder baseline;
    jpeg::ProgressiveDecoder progressive;
  };

  void index_sample(ScanPart& part, Decoders& decoders) {
    try {
      for (const Field& field : part.read().fields) {
        for (const ImageFile& file : field.files()) index_file(file.bytes.bytes(), decoders);
      }
    } catch (const Error& error) {
      if (!is_bad_sample(std::current_exception(), FailedIn::reading)) throw;
      const std::scoped_lock lock(error_mutex_);
      if (unreadable_++ == 0 || part.row() < first_error_row_) {
        first_error_row_ = part.row();
        first_error_ = error.what();
      }
    }
  }

  void index_file(FileBytes file, Decoders& decoders) {
    using Indexing = jpeg::ProgressiveDecoder::Indexing;
    Indexing outcome = Indexing::indexed;
    if (const std::optional<jpeg::IndexedFile> indexed = decoders.baseline.index(file)) {
      if (!jpeg::can_afford_index(indexed->header, file.size())) outcome = Indexing::too_small;
    } else {
      outcome = decoders.progressive.index(file);
    }
    if (outcome == Indexing::declined) {
      ++other_;
    } else if (outcome == Indexing::too_small) {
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
  std::vector<bool> wanted_;
  std::atomic<int64_t> indexed_ = 0;
  std::atomic<int64_t> indexed_bytes_ = 0;
  std::atomic<int64_t> too_small_ = 0;
  std::atomic<int64_t> other_ = 0;

  std::mutex error_mutex_;
  int64_t unreadable_ = 0;
  size_t first_error_row_ = 0;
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
