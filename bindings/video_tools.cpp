// What the commands ask of a pipeline of whole videos.
#include <atomic>

#include "base/system/thread_context.h"
#include "binding.h"
#include "pipeline/pipeline_spec.h"
#include "stoker/pipeline.h"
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
