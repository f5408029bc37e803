// What the commands ask of a pipeline of videos.
#include <nanobind/stl/vector.h>

#include <atomic>

#include "base/system/thread_context.h"
#include "binding.h"
#include "pipeline/pipeline_spec.h"
#include "stoker/pipeline.h"
#include "tools/inspection.h"
#include "tools/single_video.h"
#include "tools/video/examination.h"
#include "tools/video/reencoding.h"
#include "tools/video/whole_videos.h"

namespace stoker::python {
namespace {

const WholeVideos& videos_of(const Pipeline& pipeline) {
  return dynamic_cast<const WholeVideos&>(*pipeline.spec()->source);
}

// Ctrl-C reaches only the main thread, which passes it on to long work on the others with this.
struct StopFlag {
  std::atomic<bool> is_set = false;
};

class StoppableThread final : public ThreadContext {
 public:
  explicit StoppableThread(const StopFlag& flag) : flag_(flag) {}

  void check() override {
    if (flag_.is_set) fail(ErrorKind::usage, "the work was stopped.");
  }

 private:
  const StopFlag& flag_;
};

STOKER_BINDINGS(video_tools) {
  nb::class_<StopFlag>(module, "StopFlag").def(nb::init<>()).def("set", [](StopFlag& flag) {
    flag.is_set = true;
  });
  module.def("video_encoders", [] { return to_python_texts(video::backend().encoders()); });
  module.def("video_field", [](const Pipeline& pipeline) {
    const WholeVideos& videos = videos_of(pipeline);
    return Value(videos.schema().fields[videos.video_field()].name);
  });
  module.def("inspect_video_rows", [](const Pipeline& pipeline, int threads) {
    const WholeVideos& videos = videos_of(pipeline);
    return result_without_gil([&] {
      return Value(inspect_samples(videos, members_of(*pipeline.spec()->order), threads,
                                   videos.video_field()));
    });
  });
  module.def("examine_videos", [](const Pipeline& pipeline, bool decodes, int threads) {
    return result_without_gil([&] {
      return Value(examine_videos(videos_of(pipeline), members_of(*pipeline.spec()->order), decodes,
                                  threads));
    });
  });
  // These two take the pipeline of clips, and give None if its source is joined or cached.
  module.def("clip_costs", [](const Pipeline& pipeline, int videos, int factor) {
    const auto* clips = dynamic_cast<const VideoClips*>(pipeline.spec()->source.get());
    if (clips == nullptr) return Value();
    return result_without_gil([&] { return Value(clip_costs(*clips, videos, factor)); });
  });
  module.def("source_frames", [](const Pipeline& pipeline, int64_t index,
                                 const std::vector<int64_t>& frames) {
    const auto* clips = dynamic_cast<const VideoClips*>(pipeline.spec()->source.get());
    if (clips == nullptr || index < 0 || index >= clips->size()) return Value();
    return result_without_gil([&] {
      const video::VideoFile file = open_one_video(*clips, clips->video_at(index)).file;
      return Value(decode_video(file, clips->locate(index), frames, clips->arguments().decode));
    });
  });
  module.def("reencode_video",
             [](const Pipeline& pipeline, int64_t position, nb::handle file,
                const nb::dict& arguments, const StopFlag& stop) -> Value {
               Reencoding settings;
               assign_arguments(settings, "pack", *to_value(arguments).dict());
               const WholeVideos& videos = videos_of(pipeline);
               const ClipArguments& clips = videos.clips().arguments();
               const Value bytes = to_value(file);
               return result_without_gil([&] {
                 const StoppableThread thread(stop);
                 return videos.naming(pipeline.spec()->order->at(0, position), [&] {
                   return reencode(video::VideoFile(*bytes.tensor(), clips.stream), clips.decode,
                                   settings);
                 });
               });
             });
}

}  // namespace
}  // namespace stoker::python
