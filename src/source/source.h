// A source is numbered samples with named fields. It is a class in a file of its own, with
//
//   struct Arguments { void declare(Parameters&); ... };
//   explicit Name(const Arguments&);       opens it: lists files, reads indexes
//
// followed by STOKER_SOURCE("name", Name). After that it is immutable, and read by many threads.
// Most sources derive from SimpleSource. One that needs state on each thread, such as a decoder,
// or gains from reading several samples together, derives from Source and has its own Reader.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/memory/buffer_pool.h"
#include "base/params/parameters.h"
#include "base/params/registry.h"
#include "record/shard/record_reader.h"
#include "record/shard/shard_layout.h"
#include "sample/sample.h"
#include "storage/file_range.h"

namespace stoker {

// How long a read may take, which decides who does it and how far ahead.
enum class Access : uint8_t {
  memory,  // no waiting: workers read for themselves
  local,   // a disk, or a network file system
  remote,  // object storage
};

struct ReadContext {
  BufferPool& buffers;
  const std::vector<bool>& wanted;  // by field number; the others may be left empty
  bool is_for_loader = false;       // tools want files as stored; a loader takes any equal image
};

// Reads a source on one thread.
class Reader {
 public:
  virtual ~Reader() = default;

  // Announces the next reads. The span's memory must stay valid until the next call.
  virtual void expect(const ReadSpan& /*span*/) {}

  // Fills the fields of sample number `sample.index`. Errors name the file themselves; those of
  // kind decode, read and not_found make it a bad sample, which on_error then deals with.
  virtual void read(Sample& sample) = 0;
};

struct RowType {
  DType dtype;
  Shape shape;
  Layout layout = Layout::unset;  // of images that are not stored with their channels last
};

// What a source of boxes learned about its objects when it was opened.
struct ObjectCounts {
  int64_t labelled_zero = 0;
  std::vector<std::string> dropped;  // the image of each object whose box is empty or not finite
};

class Source {
 public:
  virtual ~Source() = default;

  virtual int64_t size() const = 0;
  virtual const Schema& schema() const { return schema_; }
  virtual Access access() const { return calls_host() ? Access::remote : Access::local; }

  // Whether reading calls Python, as remote storage does. The loader then starts Python threads.
  virtual bool calls_host() const { return false; }

  // Whether that Python is the user's own, whose results may change between epochs and runs.
  virtual bool calls_user_code() const { return calls_host() && access() != Access::remote; }

  // Whether a sample differs from one epoch to the next, so that it must not be cached.
  virtual bool is_random() const { return false; }

  // Lets remote samples be shuffled in blocks and fetched together.
  virtual std::optional<ShardLayout> shard_layout() const { return std::nullopt; }

  // Each run of this many samples costs least when it is read at once, as one video's clips do.
  virtual int samples_read_together() const { return 1; }

  // A field of bytes may lie in a file as it is, so that parts of it can be read by themselves.
  virtual bool has_ranges(size_t /*field*/) const { return false; }
  virtual FileRange range_of(int64_t /*index*/, size_t /*field*/) const { return {}; }

  // What the context refers to must outlive the reader.
  virtual std::unique_ptr<Reader> reader(const ReadContext& context) const = 0;

  // name() is the `path` field. locate() is for errors, and may add a record's offset or a line.
  virtual std::string name(int64_t index) const;
  virtual std::string locate(int64_t index) const { return name(index); }

  // What to type as a command's SOURCE, if anything.
  virtual std::string command_line_name() const { return {}; }

  // Identifies the data set for saved states and caches. It survives a move to another folder.
  virtual uint64_t fingerprint() const = 0;

  // Changes when labels or annotations are edited, where the names alone would not show that.
  virtual uint64_t annotation_fingerprint() const { return 0; }

  // Changes whenever the stored bytes of a sample may have, and is much cheaper than reading them.
  // cache() checks its entries by it, together with the source's arguments and fingerprints. Where
  // it is empty, each process reads a sample once to compare its content.
  virtual std::optional<uint64_t> sample_version(int64_t /*index*/) const { return std::nullopt; }

  // Groups its entries in the disk cache. A name that stays when a file is added keeps them valid.
  virtual std::string cache_name() const { return std::to_string(fingerprint()); }

  // One field of every sample, such as the labels, where that is known without reading them.
  virtual std::optional<Tensor> column(size_t /*field*/) const { return std::nullopt; }

  // A field whose rows all have one type may offer gather(), which copies rows straight into a
  // batch. The engine uses it when no op works on single samples.
  virtual std::optional<RowType> row_type(size_t /*field*/) const { return std::nullopt; }
  virtual void gather(size_t /*field*/, std::span<const int64_t> /*indices*/,
                      std::byte* /*rows*/) const {}

  // All of that field's rows, if they are contiguous in memory.
  virtual std::optional<Tensor> view(size_t /*field*/) const { return std::nullopt; }

  virtual const ObjectCounts* object_counts() const { return nullptr; }

 protected:
  Schema schema_;  // the constructor fills it in
};

// A source that reads each sample by itself.
class SimpleSource : public Source {
 public:
  std::unique_ptr<Reader> reader(const ReadContext& context) const final;

  // As Reader::read(), but called from many threads at once.
  virtual void read(Sample& sample, const ReadContext& context) const = 0;
};

// Opens the source, and completes `description` with the defaults.
std::shared_ptr<const Source> open_source(Tagged& description);

struct SourceKind {
  static constexpr const char* kNoun = "source";
  std::shared_ptr<const Source> (*open)(Tagged& description);
  Dict (*describe)();
};

template <class T>
std::shared_ptr<const Source> open_source_as(Tagged& description) {
  typename T::Arguments arguments;
  description.arguments = assign_arguments(arguments, description.name, description.arguments);
  if constexpr (requires { arguments.decode.check(""); }) arguments.decode.check(description.name);
  return std::make_shared<T>(arguments);
}

#define STOKER_SOURCE(name, Type)                                                  \
  [[maybe_unused]] const bool kRegistered##Type = Registry<SourceKind>::all().add( \
      name, {&open_source_as<Type>, &declaration_of<Type::Arguments>})

}  // namespace stoker
