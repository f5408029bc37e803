#include "source/class_folders.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "source/folder_layout.h"
#include "source/splits.h"
#include "stoker/warning.h"

namespace stoker {
namespace {

using Names = std::vector<std::string>;

// How many levels below the root a folder with files must be to lie in a class.
int64_t class_depth(FolderOf content) { return content == FolderOf::frame_folders ? 2 : 1; }

int64_t depth_of(const ListedFolder& folder) {
  return folder.path.empty() ? 0 : 1 + std::ranges::count(folder.path, '/');
}

int64_t samples_in(const ListedFolder& folder, FolderOf content) {
  const auto files = static_cast<int64_t>(folder.files.size());
  return content == FolderOf::frame_folders ? std::min<int64_t>(files, 1) : files;
}

// In torchvision's order. A name that is there in both Unicode forms stays in the composed one.
Names sorted_classes(const std::set<std::string>& names) {
  Names classes;
  ClassIndex index;
  for (const std::string& name : names) {
    const std::string composed = to_nfc(name);
    if (composed != name && names.contains(composed)) continue;
    if (index.add(name, std::ssize(classes)) == std::ssize(classes)) classes.push_back(name);
  }
  return classes;
}

// What the listing holds, apart from the files' names.
struct Survey {
  Names names;                     // of the class folders, which for images may be empty
  std::vector<TopFolder> filled;   // those with samples
  int64_t loose = 0;               // samples that lie in none
  std::string loose_example = {};  // the path of one of them

  Survey(const std::vector<ListedFolder>& listing, FolderOf content) {
    std::set<std::string> tops;
    bool is_grouped = false;
    for (const ListedFolder& folder : listing) {
      const int64_t samples = samples_in(folder, content);
      const int64_t below_class = depth_of(folder) - class_depth(content);
      if (below_class < 0 && samples > 0 && loose == 0) {
        loose_example = join_path(folder.path, folder.files[0]);
      }
      if (below_class < 0) loose += samples;
      if (below_class < 0 || (samples == 0 && content == FolderOf::frame_folders)) continue;
      const std::string& top = *tops.emplace(folder.top()).first;
      if (samples == 0) continue;
      if (filled.empty() || filled.back().name != top) {
        filled.push_back({top});
        is_grouped = true;
      }
      filled.back().samples += samples;
      Names& groups = filled.back().groups;
      is_grouped &= below_class > 0;
      if (!is_grouped) {
        groups.clear();
        continue;
      }
      const std::string_view inner = std::string_view(folder.path).substr(top.size() + 1);
      const std::string_view group = inner.substr(0, inner.find('/'));
      if (groups.empty() || groups.back() != group) groups.emplace_back(group);
    }
    names = sorted_classes(tops);
  }
};

// The classes that opening `folder` would give, without listing its millions of files.
Names classes_in(const Storage& storage, const std::string& folder, FolderOf content,
                 const Names& own) {
  const auto is_folder = [](const std::string& child) { return child.ends_with('/'); };
  const ClassIndex known(own);
  std::set<std::string> names;
  for (std::string& child : storage.children(folder)) {
    if (!is_folder(child)) continue;
    child.pop_back();
    // Each look costs a request, which is spared for a class that is known to be one.
    if (content == FolderOf::frame_folders && !(storage.is_remote() && known.find(child))) {
      const Names videos = storage.children(folder + child);
      if (std::ranges::none_of(videos, is_folder)) continue;
    }
    names.insert(std::move(child));
  }
  return sorted_classes(names);
}

// The classes of the training split beside `tree`, and then any that only `tree` has, so that no
// image is lost and no label moves. Empty if there is no such split, or it shares no class.
Names classes_of_training_split(const FileTree& tree, FolderOf content, const Names& own) {
  Names classes;
  std::string chosen;
  Names extra;
  for (const std::string& path : training_paths(tree.storage(), tree.absolute_root() + "/")) {
    Names theirs;
    try_reading([&] { theirs = classes_in(tree.storage(), path, content, own); });
    const auto shared = match_class_names(own, theirs, true);
    if (shared.empty() || theirs == classes) continue;
    if (!classes.empty()) {
      fail(ErrorKind::argument,
           "{}: its training split may be {} or {}, whose classes differ. Pass "
           "classes=train.classes to give it the labels of the one that you train on.",
           tree.root(), chosen, path);
    }
    classes = std::move(theirs);
    chosen = path;
    std::ranges::copy_if(own, std::back_inserter(extra),
                         [&](const std::string& name) { return !shared.contains(to_nfc(name)); });
  }
  if (!extra.empty()) {
    warn(
        fmt::format("{}: {} class(es) are not in {}, and get the labels from {} on: {}. Pass "
                    "classes=train.classes to leave them out.",
                    tree.root(), extra.size(), chosen, classes.size(), join(extra)));
  }
  classes.insert(classes.end(), extra.begin(), extra.end());
  return classes;
}

void refuse_other_layouts(const FileTree& tree, Survey survey, FolderOf content, bool is_aligned) {
  int64_t labelled = 0;
  for (TopFolder& folder : survey.filled) {
    labelled += folder.samples;
    if (is_aligned) folder.groups.clear();  // a validation split may well have one class
  }
  const std::string unlabelled =
      content == FolderOf::frame_folders
          ? ""
          : fmt::format(" To read every {} with no label, pass labels=False.", noun_of(content));
  std::string layout = describe_other_layout(tree.root(), survey.filled, source_of(content));
  if (layout.empty() && survey.loose >= labelled) {
    layout = fmt::format("They hold {} {}s, and another {} lie beside them, such as {}.",
                         with_commas(labelled), noun_of(content), with_commas(survey.loose),
                         survey.loose_example);
  }
  if (layout.empty()) return;
  fail(ErrorKind::argument,
       "{}: its sub-folders ({}) do not seem to be classes. {}{} If they are classes, list them in "
       "classes=.",
       tree.root(), join(survey.names), layout, unlabelled);
}

void check_given_classes(const FileTree& tree, const Survey& survey, FolderOf content,
                         const Names& classes) {
  ClassIndex given;
  for (int64_t label = 0; label < std::ssize(classes); ++label) {
    if (given.add(classes[label], label) != label) {
      fail(ErrorKind::argument, "{}: classes names '{}' twice.", source_of(content),
           classes[label]);
    }
  }
  Names left_out;
  for (const TopFolder& folder : survey.filled) {
    if (!given.find(folder.name)) left_out.push_back(folder.name);
  }
  if (left_out.size() == survey.filled.size()) {
    fail(ErrorKind::argument, "{}: none of the classes ({}) has {}s here; the folders are {}.",
         tree.root(), join(classes), noun_of(content), join(left_out));
  }
  if (left_out.empty()) return;
  warn(fmt::format("{}: left out {} folder(s) that are not among the classes: {}.", tree.root(),
                   left_out.size(), join(left_out)));
}

}  // namespace

const char* source_of(FolderOf content) {
  if (content == FolderOf::video_files) return "videos";
  return content == FolderOf::images ? "image_folder" : "clips";
}

const char* noun_of(FolderOf content) { return content == FolderOf::images ? "image" : "video"; }

void ClassChoice::declare(Parameters& parameters) {
  parameters.optional("classes", classes, "The class folders to read, in the labels' order.");
  parameters.optional("as_listed", as_listed, "Ignores other splits, and refuses no layout.");
}

ClassFolders ClassFolders::find(const FileTree& tree, std::vector<ListedFolder> listing,
                                FolderOf content, const ClassChoice& choice) {
  const Survey survey(listing, content);
  ClassFolders found;
  if (choice.classes) {
    found.classes = *choice.classes;
    check_given_classes(tree, survey, content, found.classes);
  } else if (!choice.as_listed) {
    found.classes = classes_of_training_split(tree, content, survey.names);
    refuse_other_layouts(tree, survey, content, !found.classes.empty());
  }
  if (found.classes.empty()) found.classes = survey.names;
  if (survey.loose > 0) {
    warn(fmt::format("{}: left out {} {}(s) that lie in no class folder, such as {}.", tree.root(),
                     survey.loose, noun_of(content), survey.loose_example));
  }
  const auto labels = match_class_names(survey.names, found.classes, !choice.classes);
  for (ListedFolder& folder : listing) {
    if (folder.files.size() == 0 || depth_of(folder) < class_depth(content)) continue;
    const auto label = labels.find(to_nfc(folder.top()));
    if (label != labels.end()) found.folders.push_back({std::move(folder), label->second});
  }
  return found;
}

bool has_class_folders(const std::vector<ListedFolder>& listing, FolderOf content) {
  return std::ranges::any_of(listing, [&](const ListedFolder& folder) {
    return folder.files.size() > 0 && depth_of(folder) >= class_depth(content);
  });
}

void refuse_video_files(const FileTree& files) {
  const std::vector<ListedFolder> folders = files.list({has_extension(video_extensions())});
  if (std::ranges::all_of(folders, [](const auto& each) { return each.files.size() == 0; })) return;
  fail(ErrorKind::not_found,
       "{0}: no images here or below, but there are videos. Open them with "
       "stoker.videos(\"{0}\", frames=8).",
       files.root());
}

}  // namespace stoker
