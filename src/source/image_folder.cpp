// A folder with a sub-folder for each class, or a flat folder with no labels.
#include "base/elements.h"
#include "base/fail.h"
#include "base/random.h"
#include "base/text.h"
#include "source/captions.h"
#include "source/class_folders.h"
#include "source/source.h"
#include "storage/file_tree.h"

namespace stoker {
namespace {

class ImageFolder final : public SimpleSource {
 public:
  struct Arguments {
    std::string path;
    ClassChoice choice;
    bool labels = true;
    std::optional<std::vector<std::string>> extensions;
    CaptionChoice captions;
    StorageOptions storage;
    DecodeOptions decode;

    void declare(Parameters& parameters) {
      parameters.required("path", path, "The folder.");
      choice.declare(parameters);
      parameters.optional("labels", labels, "False reads every image, with no label.");
      parameters.optional("extensions", extensions, "The file name endings that count as images.");
      captions.declare(parameters);
      storage.declare(parameters);
      decode.declare(parameters);
    }
  };

  explicit ImageFolder(const Arguments& arguments) : files_(arguments.path, arguments.storage) {
    const std::vector<std::string> extensions = arguments.extensions.value_or(image_extensions());
    arguments.captions.check("image_folder");
    if (arguments.captions.ending) captions_.emplace(arguments.captions, "image_folder", "image");
    std::vector<ListedFolder> folders =
        captions_ ? captions_->list(files_, extensions) : files_.list({has_extension(extensions)});
    const bool is_nested = has_class_folders(folders, FolderOf::images);
    if (!is_nested && folders.front().files.size() == 0) {
      refuse_video_files(files_);
      fail(ErrorKind::not_found, "{}: no images here or below; looked for names ending in {}.",
           files_.root(), join(extensions));
    }
    schema_.fields.push_back(FieldSpec::of_files("image", FieldKind::image, arguments.decode));
    if (arguments.labels && is_nested) {
      LabelledFiles labelled =
          add_class_folders(files_, std::move(folders), FolderOf::images, arguments.choice);
      folder_labels_ = std::move(labelled.folder_labels);
      schema_.fields.push_back(FieldSpec::of_labels("label", std::move(labelled.classes)));
    } else {
      for (ListedFolder& folder : folders) files_.add(std::move(folder));
      // Predictions can then still be named.
      if (arguments.choice.classes) schema_.fields[kImage].classes = *arguments.choice.classes;
    }
    if (captions_) {
      captions_->check(files_);
      schema_.fields.push_back({.name = "caption", .kind = FieldKind::text});
    }
  }

  int64_t size() const override { return files_.size(); }
  bool calls_host() const override { return files_.is_remote(); }
  std::string name(int64_t index) const override { return files_.path(index); }
  std::string command_line_name() const override { return files_.root(); }
  std::string cache_name() const override { return files_.absolute_root(); }
  uint64_t fingerprint() const override { return files_.fingerprint(); }

  std::optional<uint64_t> sample_version(int64_t index) const override {
    return captions_ ? captions_->version_with(files_, index) : files_.version(index);
  }

  void read(Sample& sample, const ReadContext& context) const override {
    if (context.wanted[kImage]) {
      sample.fields[kImage].add_file(files_.read(sample.index, context.buffers));
    }
    if (!folder_labels_.empty()) sample.fields[kLabel].set_integer(label(sample.index));
    if (const size_t caption = schema_.fields.size() - 1; captions_ && context.wanted[caption]) {
      sample.fields[caption].set_text(captions_->read(files_, sample.index, context.buffers));
    }
  }

  std::optional<Tensor> column(size_t field) const override {
    if (field != kLabel || folder_labels_.empty()) return std::nullopt;
    return int64_column(size(), [&](int64_t index) { return label(index); });
  }

 private:
  static constexpr size_t kImage = 0;
  static constexpr size_t kLabel = 1;

  int64_t label(int64_t index) const { return folder_labels_[files_.folder_of(index)]; }

  FileTree files_;
  std::optional<Captions> captions_;
  std::vector<int64_t> folder_labels_;
};

STOKER_SOURCE("image_folder", ImageFolder);

}  // namespace
}  // namespace stoker
