// Pictures that the caller has listed, in the caller's order.
#include <filesystem>

#include "base/hash.h"
#include "source/source.h"
#include "storage/file_tree.h"

namespace stoker {
namespace {

class ImageFiles final : public Source {
 public:
  struct Arguments {
    std::string root;
    std::vector<std::string> paths;
    DecodeOptions decode;

    void declare(Parameters& parameters) {
      parameters.optional("root", root, "The folder that relative paths start from.");
      parameters.required("paths", paths, "The files.");
      decode.declare(parameters);
    }
  };

  explicit ImageFiles(const Arguments& arguments)
      : shown_root_(arguments.root),
        absolute_root_(std::filesystem::absolute(arguments.root.empty() ? "." : arguments.root)),
        paths_(std::vector<std::string_view>(arguments.paths.begin(), arguments.paths.end())) {
    arguments.decode.check("image_files");
    schema_.fields.push_back(
        {.name = "image", .kind = FieldKind::image, .decode = arguments.decode});
    for (const std::string& path : arguments.paths) fingerprint_ = hash_text(path, fingerprint_);
  }

  int64_t size() const override { return static_cast<int64_t>(paths_.size()); }
  const Schema& schema() const override { return schema_; }
  std::string name(int64_t index) const override { return shown_root_ / paths_[index]; }
  std::string cache_name() const override { return absolute_root_; }
  uint64_t fingerprint() const override { return fingerprint_; }

  void read(Sample& sample, const ReadContext& context) const override {
    if (!context.wanted.front()) return;
    sample.fields.front().encoded.push_back({read_picture_file(
        absolute_root_ / paths_[sample.index], name(sample.index), context.buffers)});
  }

 private:
  std::filesystem::path shown_root_;
  std::filesystem::path absolute_root_;
  NameList paths_;
  uint64_t fingerprint_ = 0;
  Schema schema_;
};

STOKER_SOURCE("image_files", ImageFiles);

}  // namespace
}  // namespace stoker
