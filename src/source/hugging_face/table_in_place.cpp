// A table whose images stay in its Parquet files. Its other columns are arrays in memory, because
// `table` judges each of them as a whole.
#include "base/fail.h"
#include "source/source.h"

namespace stoker {
namespace {

class TableInPlace final : public SimpleSource {
 public:
  struct Arguments {
    Value images;
    Value cells;

    void declare(Parameters& parameters) {
      parameters.required("images", images, "The arguments of `huggingface`.");
      parameters.required("cells", cells, "Those of `arrays`, whose first field is a placeholder.");
    }
  };

  explicit TableInPlace(const Arguments& arguments)
      : images_(open_part("huggingface", arguments.images)),
        cells_(open_part("arrays", arguments.cells)) {
    if (images_->size() != cells_->size()) {
      fail(ErrorKind::state, "table: the files had {} rows, and now have {}.", cells_->size(),
           images_->size());
    }
    schema_ = cells_->schema();
  }

  int64_t size() const override { return cells_->size(); }
  Access access() const override { return images_->access(); }
  bool calls_host() const override { return true; }
  bool calls_user_code() const override { return false; }
  std::optional<ShardLayout> shard_layout() const override { return images_->shard_layout(); }
  std::string name(int64_t index) const override { return images_->name(index); }
  std::string locate(int64_t index) const override { return images_->locate(index); }
  std::string cache_name() const override { return images_->cache_name(); }
  uint64_t fingerprint() const override { return cells_->fingerprint(); }
  uint64_t annotation_fingerprint() const override { return images_->annotation_fingerprint(); }
  std::optional<Tensor> column(size_t field) const override { return cells_->column(field); }
  bool has_ranges(size_t field) const override { return field == 0 && images_->has_ranges(0); }
  FileRange range_of(int64_t index, size_t field) const override {
    return images_->range_of(index, field);
  }

  void read(Sample& sample, const ReadContext& context) const override {
    std::vector<bool> wanted = context.wanted;
    wanted.front() = false;
    cells_->read(sample, {context.buffers, wanted});
    wanted.assign(images_->schema().fields.size(), false);
    wanted.front() = context.wanted.front();
    images_->read(sample, {context.buffers, wanted});
  }

 private:
  static std::shared_ptr<const SimpleSource> open_part(const char* name, const Value& arguments) {
    if (arguments.dict() == nullptr) fail(ErrorKind::argument_type, "table: expected a dict.");
    Tagged description{name, *arguments.dict()};
    return std::dynamic_pointer_cast<const SimpleSource>(open_source(description));
  }

  std::shared_ptr<const SimpleSource> images_;
  std::shared_ptr<const SimpleSource> cells_;
};

STOKER_SOURCE("table_in_place", TableInPlace);

}  // namespace
}  // namespace stoker
