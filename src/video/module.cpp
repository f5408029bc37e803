// Finds and loads the FFmpeg module. A build from source has one, for the FFmpeg that it found. A
// wheel has one for each major release, of which only those whose libraries are installed load.
#include <algorithm>
#include <cstdlib>

#include "base/fail.h"
#include "base/system/modules.h"
#include "video/backend.h"

namespace stoker::video {
namespace {

constexpr std::string_view kPrefix = "libstoker_ffmpeg";

int release_of(const std::string& module) { return std::atoi(module.c_str() + kPrefix.size()); }

const Backend* load() {
  std::vector<std::string> modules = modules_named(kPrefix);
  std::ranges::sort(modules, std::greater(), release_of);
  std::string cause = "it was built without them";
  for (const std::string& module : modules) {
    std::string own_cause;
    if (void* entry = find_in_module(module.c_str(), "stoker_ffmpeg_open", own_cause)) {
      return reinterpret_cast<const Backend* (*)()>(entry)();
    }
    // A release that is installed and broken says more than those that are absent.
    const bool is_absent = own_cause.find("libav") != std::string::npos &&
                           own_cause.find("such file") != std::string::npos &&
                           own_cause.find("required by") == std::string::npos;
    if (module == modules.front() || !is_absent) cause = own_cause;
  }
  if (!modules.empty() && release_of(modules.back()) > 0) {
    fail(
        ErrorKind::usage,
        "reading video needs the shared libraries of FFmpeg {} to {}, and none could be loaded "
        "({}). Install them with `sudo apt-get install ffmpeg` (Debian 12, Ubuntu 24.04 or later), "
        "or with `conda install -c conda-forge 'ffmpeg<{}'` in this Python's environment.",
        release_of(modules.back()), release_of(modules.front()), cause,
        release_of(modules.front()) + 1);
  }
  fail(ErrorKind::usage,
       "reading video needs FFmpeg's libraries, and this stoker cannot load them ({}). Install "
       "FFmpeg 5 or later with `sudo apt-get install libavcodec-dev libavformat-dev`, `conda "
       "install -c conda-forge ffmpeg` or `brew install ffmpeg`, and then build stoker again "
       "(with pip, add `--force-reinstall --no-cache-dir`).",
       cause);
}

}  // namespace

const Backend& backend() {
  static const Backend* const loaded = load();
  return *loaded;
}

}  // namespace stoker::video
