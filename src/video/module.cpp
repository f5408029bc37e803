// Finds and loads the FFmpeg module.
#include "base/fail.h"
#include "base/system/modules.h"
#include "video/backend.h"

namespace stoker::video {

const Backend& backend() {
  static const Backend* const loaded = [] {
    std::string cause;
    void* entry = find_in_module("libstoker_ffmpeg.so", "stoker_ffmpeg_open", cause);
    if (entry == nullptr) {
      fail(ErrorKind::usage,
           "reading video needs FFmpeg's libraries, and this stoker cannot load them ({}). Install "
           "them with `sudo apt-get install libavcodec-dev libavformat-dev`, `conda install -c "
           "conda-forge ffmpeg` or `brew install ffmpeg`, and then install stoker again from "
           "source.",
           cause);
    }
    return reinterpret_cast<const Backend* (*)()>(entry)();
  }();
  return *loaded;
}

}  // namespace stoker::video
