#include "storage/video_names.h"

#include "base/lists.h"
#include "base/text.h"
#include "storage/file_tree.h"

namespace stoker {

bool names_video(std::string_view path) {
  if (is_url(path)) path = path.substr(0, path.find('?'));
  return is_among(lower_case(path.substr(path.rfind('.') + 1)), video_extensions());
}

bool is_named_video(std::string_view field) {
  return names_video(field) ||
         is_among(lower_case(field),
                  {"video", "video/encoded", "video_bytes", "video_data", "video_file", "video_raw",
                   "encoded_video", "clip", "clip/encoded", "movie"});
}

}  // namespace stoker
