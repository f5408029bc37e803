// Text files that lie beside images or videos, as cat.txt or cat.jpg.txt does beside cat.jpg.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/params/parameters.h"
#include "storage/file_tree.h"

namespace stoker {

struct CaptionChoice {
  std::optional<std::string> ending;
  std::optional<std::string> missing;
  std::optional<std::string> encoding;

  void declare(Parameters& parameters);
  void check(std::string_view owner) const;
};

class Captions {
 public:
  // `choice.ending` is set. `owner` and `noun` are for messages, as "image_folder" and "image".
  Captions(CaptionChoice choice, std::string_view owner, std::string noun);

  // Lists the files with these endings, and notes their captions.
  std::vector<ListedFolder> list(const FileTree& files, const std::vector<std::string>& extensions);

  // Throws if no image has a caption, and warns of those that will be bad samples.
  void check(const FileTree& images) const;

  // Changes when the image or its caption does.
  std::optional<uint64_t> version_with(const FileTree& images, int64_t index) const;

  // Without a byte order mark or white space at its ends, and with "\n" between its lines.
  std::string read(const FileTree& images, int64_t index, BufferPool& buffers) const;

 private:
  // The path of an image's caption, for the images' storage.
  std::optional<std::string> path_of(const FileTree& images, int64_t index) const;

  CaptionChoice choice_;
  std::string noun_;
  std::vector<std::string> endings_;  // in the letter cases that the listing has
  std::function<bool(std::string_view)> is_caption_;
  std::map<std::string, NameList, std::less<>> by_folder_;  // Each key is empty or ends in "/".
};

}  // namespace stoker
