#include "tools/video/whole_videos.h"

#include <algorithm>

#include "base/lists.h"
#include "pipeline/pipeline_spec.h"
#include "source/scan.h"
#include "tools/single_video.h"

namespace stoker {

class WholeVideos::FileReader final : public Reader {
 public:
  FileReader(const WholeVideos& videos, const ReadContext& context)
      : videos_(videos),
        wants_file_(context.wanted[videos.video_field()]),
        row_fields_(videos.clips().fields_for_opening()) {
    for (size_t i = 0; i < row_fields_.size(); ++i) {
      if (context.wanted[i] && i != videos.video_field()) row_fields_[i] = true;
    }
    row_reader_ = videos.rows().reader({context.buffers, row_fields_, context.is_for_loader});
  }

  void read(Sample& sample) override {
    row_.start(videos_.rows().schema(), videos_.row_of(sample.index));
    row_reader_->read(row_);
    for (size_t i = 0; i < row_fields_.size(); ++i) {
      Field& field = sample.fields[i] = row_.fields[i];
      if (field.tensor.data == row_.fields[i].scalar.data())
        field.tensor.data = field.scalar.data();
    }
    if (!wants_file_) return;
    // Opening it checks its headers.
    const video::VideoFile file =
        videos_.naming(sample.index, [&] { return videos_.clips().open_video(row_).file; });
    sample.fields[videos_.video_field()].tensor = file.read(0, file.size());
  }

 private:
  const WholeVideos& videos_;
  bool wants_file_;
  std::vector<bool> row_fields_;
  std::unique_ptr<Reader> row_reader_;
  Sample row_;
};

WholeVideos::WholeVideos(std::shared_ptr<const VideoClips> clips, const Schema& schema)
    : clips_(std::move(clips)) {
  schema_ = rows().schema();
  for (FieldSpec& field : schema_.fields) {
    if (&field == &schema_.fields[video_field()]) continue;
    if (const std::optional<size_t> same = schema.find(field.name)) field = schema.fields[*same];
  }
  FieldSpec& file = schema_.fields[video_field()];
  file = {.kind = FieldKind::bytes, .classes = file.classes};
  std::string name = "video";
  while (schema_.find(name)) name += "_file";
  file.name = name;
}

std::unique_ptr<Reader> WholeVideos::reader(const ReadContext& context) const {
  return std::make_unique<FileReader>(*this, context);
}

std::vector<int64_t> FrameRange::in(const video::VideoIndex& index) const {
  return indices_between(first, std::max(first + 1, end.value_or(index.length())));
}

void with_frames(const video::VideoFile& file, video::IndexPointer index, FrameRange range,
                 const std::function<void(const SelectionPointer&)>& work) {
  index = with_settled_index(file, index, [&](const SelectionPointer& selection) {
    selection->want(range.in(selection->index()));
    work(selection);
  });
  if (!range.end && !index->defect.empty()) index->require(index->length());
}

namespace {

// Each video that the pipeline takes clips from, once and in order, without the ops.
struct WholeVideosStep {
  void declare(Parameters& /*parameters*/) {}

  void apply(PipelineSpec& spec) const {
    const auto clips = std::dynamic_pointer_cast<const VideoClips>(spec.source);
    if (clips == nullptr) {
      fail(ErrorKind::argument,
           "this works on whole videos. Give it one source of stoker.videos, as it was before "
           "concat(), mix() or cache().");
    }
    apply_step({"survey", {}}, spec);
    spec.step_descriptions.pop_back();
    std::vector<int64_t> videos =
        mapped(members_of(*spec.order), [&](int64_t clip) { return clips->video_at(clip); });
    std::ranges::sort(videos);
    videos.erase(std::unique(videos.begin(), videos.end()), videos.end());
    PipelineSpec whole = PipelineSpec::over(std::make_shared<WholeVideos>(clips, spec.schema),
                                            spec.source_description);
    whole.step_descriptions = spec.step_descriptions;
    whole.order = listed_order(std::move(videos));
    spec = std::move(whole);
  }
};

STOKER_STEP("whole_videos", WholeVideosStep);

}  // namespace
}  // namespace stoker
