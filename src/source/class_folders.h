// Labels from the names of sub-folders, for image_folder, videos and clips.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/params/parameters.h"
#include "sample/class_names.h"
#include "storage/file_tree.h"

namespace stoker {

// What a class folder holds: image or video files at any depth, or a folder of frames for each
// video.
enum class FolderOf : uint8_t { images, video_files, frame_folders };

// For messages: the function that opens such a folder, and what it calls a sample.
const char* source_of(FolderOf content);
const char* noun_of(FolderOf content);

struct ClassChoice {
  std::optional<std::vector<std::string>> classes;
  bool as_listed = false;  // numbers any sub-folders by themselves, as saved pipelines of 0.1.0 do

  void declare(Parameters& parameters);
};

struct LabelledFolder {
  ListedFolder folder;
  int64_t label = 0;
};

struct ClassFolders {
  std::vector<std::string> classes;
  std::vector<LabelledFolder> folders;  // those with files in a class, in the listing's order

  // Labels each folder of `listing` by its top folder. Without `choice.classes`, a validation or
  // test split takes the numbering of the training split beside it, and top folders that do not
  // look like classes are an error.
  static ClassFolders find(const FileTree& tree, std::vector<ListedFolder> listing,
                           FolderOf content, const ClassChoice& choice);
};

// Whether any files of `listing` lie in a class folder.
bool has_class_folders(const std::vector<ListedFolder>& listing, FolderOf content);

// For a folder in which no images were found: throws if it has videos, to show how to open them.
void refuse_video_files(const FileTree& files);

}  // namespace stoker
