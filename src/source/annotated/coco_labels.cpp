#include "source/annotated/coco_labels.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "stoker/warning.h"

namespace stoker {
namespace {

constexpr int kHighestNamedLabel = 1 << 20;
constexpr std::string_view kBackground = "background";
constexpr std::string_view kUnusedLabel = "N/A";

// Names a label, unless it has a name.
void name_label(std::vector<std::string>& classes, int64_t label, const std::string& name) {
  while (std::ssize(classes) <= label) {
    classes.emplace_back(classes.empty() ? kBackground : kUnusedLabel);
  }
  if (classes[label] == kBackground || classes[label] == kUnusedLabel) classes[label] = name;
}

CocoLabels label_every_category(const CocoFile& file, bool contiguous) {
  CocoLabels labels;
  for (const auto& [id, category] : file.categories) {
    const int64_t label = contiguous ? std::ssize(labels.of_category) + 1 : id;
    if (label < 0 || label > kHighestNamedLabel) {
      fail(ErrorKind::argument, "coco: the category id {} cannot be a label; pass contiguous=True.",
           id);
    }
    labels.of_category[id] = label;
    name_label(labels.classes, label, category.name);
  }
  return labels;
}

}  // namespace

void CategoryChoice::declare(Parameters& parameters) {
  parameters.optional("classes", classes, "The categories to keep, by name or id.");
  parameters.optional("labels", labels, "Their labels; by default 0, 1, ...",
                      between(0, kHighestNamedLabel));
  parameters.optional("contiguous", contiguous, "Labels every category from 1, by rising id.");
}

CocoLabels CocoLabels::choose(const CocoFile& file, const CategoryChoice& choice) {
  if (!choice.classes) return label_every_category(file, choice.contiguous);
  const std::vector<Value>& chosen = *choice.classes;
  if (choice.contiguous) fail(ErrorKind::argument, "coco: give either classes or contiguous.");
  if (choice.labels && choice.labels->size() != chosen.size()) {
    fail(ErrorKind::argument, "coco: labels must have one number for each of the classes.");
  }
  CocoLabels labels;
  std::vector<std::string> unknown;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const int64_t label = choice.labels ? (*choice.labels)[i] : static_cast<int64_t>(i);
    const std::string* text = chosen[i].text();
    std::string name = text != nullptr ? *text : chosen[i].to_string();
    bool is_found = false;
    for (const auto& [id, category] : file.categories) {
      if (text != nullptr ? *text != category.name : chosen[i] != Value(id)) continue;
      if (labels.of_category.try_emplace(id, label).first->second != label) {
        fail(ErrorKind::argument, "coco: classes names '{}' twice.", category.name);
      }
      name = category.name;
      is_found = true;
    }
    const bool holds_place = name == kUnusedLabel || name.find(kBackground) != std::string::npos;
    if (!is_found && !holds_place) unknown.push_back(name);
    name_label(labels.classes, label, name);
  }
  std::vector<std::string> known;
  known.reserve(file.categories.size());
  for (const auto& entry : file.categories) known.push_back(entry.second.name);
  if (labels.of_category.empty() && !known.empty()) {
    fail(ErrorKind::argument, "coco: none of the classes ({}) is a category; those are {}.",
         join(unknown), join(known));
  }
  if (!unknown.empty()) {
    warn(fmt::format("coco: the file has no category {}.{}", join(unknown),
                     suggestion(unknown.front(), known)));
  }
  return labels;
}

std::vector<std::vector<int>> left_right_pairs(const CocoFile& file) {
  std::vector<std::string> points;
  for (const auto& entry : file.categories) {
    const std::vector<std::string>& own = entry.second.keypoints;
    if (!own.empty() && !points.empty() && own != points) return {};
    if (!own.empty()) points = own;
  }
  for (std::string& point : points) point = lower_case(point);
  std::vector<std::vector<int>> pairs;
  for (size_t i = 0; i < points.size(); ++i) {
    const size_t side = points[i].find("left");
    if (side == std::string::npos) continue;
    const auto other =
        std::find(points.begin(), points.end(), std::string(points[i]).replace(side, 4, "right"));
    if (other == points.end()) continue;
    pairs.push_back({static_cast<int>(i), static_cast<int>(other - points.begin())});
    other->clear();  // so that no point is in two pairs
    points[i].clear();
  }
  return pairs;
}

}  // namespace stoker
