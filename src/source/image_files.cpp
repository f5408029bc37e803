// Pictures that the caller has listed, in the caller's order.
#include "base/hash.h"
#include "source/source.h"
#include "storage/storage.h"

namespace stoker {
namespace {

class ImageFiles final : public Source {
 public:
  struct Arguments {
    std::string root;
    std::vector<std::string> paths;
    StorageOptions storage;
    DecodeOptions decode;

    void declare(Parameters& parameters) {
      parameters.optional("root", root, "The folder that relative paths start from.");
      parameters.required("paths", paths, "The files.");
      storage.declare(parameters);
      decode.declare(parameters);
    }
  };

  explicit ImageFiles(const Arguments& arguments)
      : root_(arguments.root),
        storage_(
            open_storage(root_.empty() && !arguments.paths.empty() ? arguments.paths[0] : root_,
                         arguments.storage)),
        paths_(std::vector<std::string_view>(arguments.paths.begin(), arguments.paths.end())) {
    arguments.decode.check("image_files");
    schema_.fields.push_back(
        {.name = "image", .kind = FieldKind::image, .decode = arguments.decode});
    for (const std::string& path : arguments.paths) fingerprint_ = hash_text(path, fingerprint_);
  }

  int64_t size() const override { return static_cast<int64_t>(paths_.size()); }
  const Schema& schema() const override { return schema_; }
  Access access() const override { return calls_host() ? Access::remote : Access::local; }
  bool calls_host() const override { return storage_->is_remote(); }
  std::string name(int64_t index) const override {
    const std::string_view path = paths_[index];
    return join_path(path.starts_with('/') || is_url(path) ? "" : root_, path);
  }
  std::string cache_name() const override { return storage_->absolute(root_); }
  uint64_t fingerprint() const override { return fingerprint_; }

  void read(Sample& sample, const ReadContext& context) const override {
    if (!context.wanted.front()) return;
    sample.fields.front().encoded.push_back({storage_->read(name(sample.index), &context.buffers)});
  }

 private:
  std::string root_;
  StoragePointer storage_;
  NameList paths_;
  uint64_t fingerprint_ = 0;
  Schema schema_;
};

STOKER_SOURCE("image_files", ImageFiles);

}  // namespace
}  // namespace stoker
