#include "source/folder_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/lists.h"
#include "base/text.h"
#include "source/splits.h"
#include "storage/storage.h"

namespace stoker {
namespace {

constexpr auto kAnnotationWords = std::to_array<std::string_view>(
    {"label", "labels", "mask", "masks", "annotation", "annotations", "ann", "anno", "annot", "gt",
     "groundtruth", "truth", "segmentation", "segmentations", "seg", "trimaps", "targets"});

struct NamedFolder {
  const TopFolder* folder;
  SplitName name;

  // As "images", "JPEGImages", "images_001" and "train_images" do, and "cat_images" does not.
  // The others are the names in Cityscapes and in nnU-Net's data sets.
  bool holds_images() const {
    const std::string lower = lower_case(folder->name);
    return lower == "leftimg8bit" || lower == "imagestr" || lower == "imagests" ||
           (name.subject.empty() && std::ranges::any_of(name.words, is_word_for_images));
  }

  bool holds_annotations() const {
    return std::ranges::find_first_of(name.words, kAnnotationWords) != name.words.end();
  }
};

using Folders = std::vector<const TopFolder*>;

// A few suspicious names among many, such as the words of a sign language, are classes too.
bool are_most_of(const Folders& some, const std::vector<TopFolder>& all) {
  int64_t balance = 0;
  for (const TopFolder* folder : some) balance += 2 * folder->samples;
  for (const TopFolder& folder : all) balance -= folder.samples;
  return balance > 0 || 2 * some.size() >= all.size();
}

// Different splits of one subject, with the training split first. "freight_train" and
// "test_tube" have different subjects.
Folders find_splits(const std::vector<NamedFolder>& folders) {
  std::map<std::string, std::set<std::string>> splits_of_subject;
  for (const auto& [folder, name] : folders) {
    if (!name.split.empty()) splits_of_subject[name.subject].insert(name.split);
  }
  Folders splits;
  for (const auto& [folder, name] : folders) {
    const bool is_alone = folders.size() == 1 && name.subject.empty();
    if (name.split.empty() || (splits_of_subject[name.subject].size() < 2 && !is_alone)) continue;
    splits.insert(name.is_training() ? splits.begin() : splits.end(), folder);
  }
  return splits;
}

// Folders of images, and then those of their masks; empty unless there are both.
Folders find_pairs(const std::vector<NamedFolder>& folders) {
  // A bare "train" is a folder of images only beside the like of "train_masks".
  std::set<std::string> annotated_splits;
  for (const NamedFolder& each : folders) {
    if (each.holds_annotations()) annotated_splits.insert(each.name.split);
  }
  Folders pairs;
  for (const NamedFolder& each : folders) {
    const bool is_bare_split = !each.name.split.empty() && each.name.subject.empty();
    if (each.holds_images() || (is_bare_split && annotated_splits.contains(each.name.split))) {
      pairs.push_back(each.folder);
    }
  }
  if (pairs.empty() || annotated_splits.empty()) return {};
  for (const NamedFolder& each : folders) {
    if (each.holds_annotations()) pairs.push_back(each.folder);
  }
  return pairs;
}

}  // namespace

std::string describe_other_layout(const std::string& root, const std::vector<TopFolder>& folders,
                                  std::string_view source) {
  auto named = mapped(folders, [](const TopFolder& folder) {
    return NamedFolder{&folder, SplitName(folder.name)};
  });
  const auto path = [&](const TopFolder* folder) { return join_path(root, folder->name); };
  const auto call = [&](const TopFolder* folder) {
    return fmt::format("{}(\"{}\")", source, path(folder));
  };

  if (const Folders splits = find_splits(named); are_most_of(splits, folders)) {
    return fmt::format("They look like a data set's splits. Open one of them, as in {}.",
                       call(splits.front()));
  }
  if (const Folders pairs = find_pairs(named); are_most_of(pairs, folders)) {
    return fmt::format(
        "They look like images and their masks. Open them with image_pairs(\"{}\", \"{}\"), or the "
        "images alone with {}.",
        path(pairs.front()), path(pairs.back()), call(pairs.front()));
  }
  const std::vector<std::string>& groups = folders.front().groups;
  const bool has_inner_splits =
      std::ranges::all_of(groups, [](const auto& name) { return !SplitName(name).split.empty(); });
  if (folders.size() == 1 && groups.size() > 1 && !has_inner_splits) {
    return fmt::format("The classes seem to be one level down ({}). Open them with {}.",
                       join(groups, 3), call(&folders.front()));
  }
  if (folders.size() == 1 && groups.size() > 1) {
    return fmt::format(
        "A data set's splits lie one level down ({}). Open one of them, as in {}(\"{}\").",
        join(groups, 3), source, join_path(path(&folders.front()), groups.front()));
  }
  const auto is_part_of_data_set = [](const NamedFolder& each) {
    return is_among(lower_case(each.folder->name), {"labels", "annotations"});
  };
  if (std::ranges::all_of(named, &NamedFolder::holds_images) ||
      2 * std::ranges::count_if(named, is_part_of_data_set) > std::ssize(named)) {
    return fmt::format(
        "It looks like a data set whose labels, if any, are in separate files. Open those with "
        "table(), coco(), yolo() or voc(), or the images alone with {}.",
        call(&folders.front()));
  }
  return {};
}

}  // namespace stoker
