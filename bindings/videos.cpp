// Work on one video.
#include <nanobind/stl/string.h>

#include "binding.h"
#include "pipeline/video_field.h"
#include "sample/video_clip.h"
#include "storage/file_tree.h"
#include "storage/video_names.h"
#include "tools/single_video.h"

namespace stoker::python {
namespace {

struct OneVideo {
  Value file;  // a path, or the file's content
  std::optional<int> stream;
  StorageOptions storage;

  void declare(Parameters& parameters) {
    parameters.required("file", file, "The video.");
    parameters.optional("stream", stream, "Which of its video streams is read.", at_least(0));
    storage.declare(parameters);
  }

  std::string name() const { return file.text() != nullptr ? *file.text() : "the bytes given"; }

  video::VideoFile open() const {
    if (file.tensor() != nullptr) return video::VideoFile(*file.tensor(), stream);
    if (file.text() == nullptr) {
      fail(ErrorKind::argument_type, "a video is a path or bytes; got {}.", file.to_string());
    }
    return video::VideoFile(FileRange::of_whole(open_storage(name(), storage), name()), stream);
  }
};

struct VideoFrames : OneVideo {
  std::optional<std::vector<int64_t>> frames;
  DecodeOptions decode;

  void declare(Parameters& parameters) {
    OneVideo::declare(parameters);
    parameters.optional("frames", frames, "Their numbers.");
    decode.declare(parameters);
  }
};

STOKER_BINDINGS(videos) {
  module.def("video_extensions", [] { return to_python_texts(video_extensions()); });
  module.def("names_video", [](const nb::str& path) { return names_video(text_of(path)); });
  module.def("is_named_video", [](const nb::str& name) { return is_named_video(text_of(name)); });
  module.def("lists_videos", [](const Pipeline& pipeline) {
    const Source& source = *pipeline.spec()->source;
    return result_without_gil([&] { return source.size() > 0 && names_video(source.name(0)); });
  });
  module.def("clips_of_pipeline", [](const Pipeline& rows, const nb::dict& arguments) {
    const Value given = to_value(arguments);
    return result_without_gil([&] { return clips_of_pipeline(rows, *given.dict()); });
  });
  module.def("read_video", [](const nb::dict& arguments) -> Value {
    VideoFrames video;
    assign_arguments(video, "read_video", *to_value(arguments).dict());
    check_video_options(video.decode, "read_video");
    return result_without_gil(
        [&] { return decode_video(video.open(), video.name(), video.frames, video.decode); });
  });
  module.def("video_info", [](const nb::dict& arguments) -> Value {
    OneVideo video;
    assign_arguments(video, "video_info", *to_value(arguments).dict());
    return result_without_gil([&] { return describe_video(video.open(), video.name()); });
  });
}

}  // namespace
}  // namespace stoker::python
