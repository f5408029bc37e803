// Video files in a folder with a sub-folder for each class, or in a flat folder with no labels.
#include <algorithm>

#include "base/elements.h"
#include "source/captions.h"
#include "source/class_folders.h"
#include "source/video/video_clips.h"

namespace stoker {
namespace {

struct VideoFolderArguments {
  std::string path;
  ClipArguments clips;
  ClassChoice choice;
  bool labels = true;
  std::optional<std::vector<std::string>> extensions;
  CaptionChoice captions;
  StorageOptions storage;

  void declare(Parameters& parameters) {
    parameters.required("path", path, "The folder.");
    clips.declare(parameters);
    choice.declare(parameters);
    parameters.optional("labels", labels, "False reads every video, with no label.");
    parameters.optional("extensions", extensions, "The file name endings that count as videos.");
    captions.declare(parameters);
    storage.declare(parameters);
  }
};

class VideoFiles final : public SimpleSource {
 public:
  explicit VideoFiles(const VideoFolderArguments& arguments)
      : files_(arguments.path, arguments.storage) {
    const std::vector<std::string> extensions = arguments.extensions.value_or(video_extensions());
    arguments.captions.check("videos");
    if (arguments.captions.ending) captions_.emplace(arguments.captions, "videos", "video");
    std::vector<ListedFolder> folders =
        captions_ ? captions_->list(files_, extensions) : files_.list({has_extension(extensions)});
    const bool is_nested = has_class_folders(folders, FolderOf::video_files);
    if (!is_nested && folders.front().files.size() == 0) {
      fail(ErrorKind::not_found,
           "{}: no videos here or below; looked for names ending in {}. stoker.clips reads "
           "folders of frames.",
           files_.root(), join(extensions));
    }
    schema_.fields.push_back({.name = "file", .kind = FieldKind::bytes});
    if (arguments.labels && is_nested) {
      LabelledFiles labelled =
          add_class_folders(files_, std::move(folders), FolderOf::video_files, arguments.choice);
      folder_labels_ = std::move(labelled.folder_labels);
      schema_.fields.push_back(FieldSpec::of_labels("label", std::move(labelled.classes)));
    } else {
      for (ListedFolder& folder : folders) files_.add(std::move(folder));
      if (arguments.choice.classes) schema_.fields[0].classes = *arguments.choice.classes;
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

  bool has_ranges(size_t field) const override { return field == 0; }
  FileRange range_of(int64_t index, size_t /*field*/) const override { return files_.range(index); }

  void read(Sample& sample, const ReadContext& context) const override {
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
  static constexpr size_t kLabel = 1;

  int64_t label(int64_t index) const { return folder_labels_[files_.folder_of(index)]; }

  FileTree files_;
  std::optional<Captions> captions_;
  std::vector<int64_t> folder_labels_;
};

class VideoFolder final : public VideoClips {
 public:
  using Arguments = VideoFolderArguments;

  explicit VideoFolder(const Arguments& arguments)
      : VideoClips({std::make_shared<VideoFiles>(arguments)}, arguments.clips) {}
};

STOKER_SOURCE("videos", VideoFolder);

}  // namespace
}  // namespace stoker
