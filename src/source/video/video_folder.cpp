#include "source/folder_source.h"
#include "source/video/video_clips.h"

namespace stoker {
namespace {

class VideoFiles final : public FolderSource {
 public:
  explicit VideoFiles(const FolderArguments& arguments)
      : FolderSource(arguments, FolderOf::video_files, {.name = "file", .kind = FieldKind::bytes}) {
  }

  bool has_ranges(size_t field) const override { return field == kFile; }
  FileRange range_of(int64_t index, size_t /*field*/) const override { return files_.range(index); }
};

class VideoFolder final : public VideoClips {
 public:
  struct Arguments : FolderArguments {
    ClipArguments clips;

    void declare(Parameters& parameters) {
      FolderArguments::declare(parameters);
      clips.declare(parameters);
    }
  };

  explicit VideoFolder(const Arguments& arguments)
      : VideoClips({std::make_shared<VideoFiles>(arguments)}, arguments.clips) {}
};

STOKER_SOURCE("videos", VideoFolder);

}  // namespace
}  // namespace stoker
