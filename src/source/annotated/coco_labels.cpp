#include "source/annotated/coco_labels.h"

#include <algorithm>

#include "base/fail.h"
#include "base/lists.h"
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

// Roboflow lists the name of the whole project as category 0, which has no objects and is the
// supercategory of the others. An unused 0 with no such sign is a class that this split lacks.
bool has_dummy_zero(const CocoFile::Categories& categories) {
  const auto found = categories.find(0);
  if (found == categories.end() || found->second.has_objects) return false;
  const CocoCategory& zero = found->second;
  if (lower_case(zero.name).find(kBackground) != std::string::npos) return true;
  bool is_only_root = zero.supercategory == "none" && categories.size() > 1;
  for (const auto& [id, other] : categories) {
    if (id == 0) continue;
    if (other.supercategory == zero.name || other.name == zero.name) return true;
    is_only_root &= other.supercategory != "none";
  }
  return is_only_root;
}

CocoLabels label_every_category(const CocoFile::Categories& categories, bool contiguous,
                                bool skips_zero) {
  CocoLabels labels;
  for (const auto& [id, category] : categories) {
    if (id == 0 && skips_zero) continue;
    const int64_t label = contiguous ? std::ssize(labels.of_category) + 1 : id;
    if (label < 0 || label > kHighestNamedLabel) {
      fail(ErrorKind::argument, "coco: the category id {} cannot be a label; pass contiguous=True.",
           id);
    }
    labels.assign(id, label, category.name);
  }
  return labels;
}

// For each entry of `chosen`, the ids of the categories that it stands for. A name that is there
// once for each category of that name stands for them in turn.
std::vector<std::vector<int64_t>> find_chosen(const CocoFile::Categories& categories,
                                              const std::vector<Value>& chosen) {
  std::map<std::string, std::vector<int64_t>> ids_by_name;
  for (const auto& [id, category] : categories) ids_by_name[to_nfc(category.name)].push_back(id);
  std::map<std::string, std::vector<size_t>> places_by_name;
  std::vector<std::vector<int64_t>> found(chosen.size());
  for (size_t i = 0; i < chosen.size(); ++i) {
    const int64_t* id = chosen[i].integer();
    if (id != nullptr && categories.contains(*id)) found[i] = {*id};
    if (const std::string* name = chosen[i].text()) places_by_name[to_nfc(*name)].push_back(i);
  }
  for (const auto& [name, places] : places_by_name) {
    const std::vector<int64_t>& ids = ids_by_name[name];
    for (size_t i = 0; i < places.size(); ++i) {
      found[places[i]] = ids.size() == places.size() ? std::vector{ids[i]} : ids;
    }
  }
  return found;
}

}  // namespace

void CategoryChoice::declare(Parameters& parameters) {
  parameters.optional("classes", classes, "The categories to keep, by name or id.");
  parameters.optional("labels", labels, "Their labels; by default 0, 1, ...",
                      between(0, kHighestNamedLabel));
  parameters.optional("contiguous", contiguous, "Labels every category from 1, by rising id.");
}

bool CocoLabels::is_unused(int64_t label) const {
  return label >= std::ssize(classes) || classes[label] == kUnusedLabel;
}

void CocoLabels::assign(int64_t category, int64_t label, const std::string& name) {
  of_category[category] = label;
  name_label(classes, label, name);
}

CocoLabels CocoLabels::choose(const CocoFile::Categories& categories,
                              const CategoryChoice& choice) {
  const bool skips_zero = !choice.as_listed && has_dummy_zero(categories);
  if (!choice.classes) return label_every_category(categories, choice.contiguous, skips_zero);
  const std::vector<Value>& chosen = *choice.classes;
  if (choice.contiguous)
    fail(ErrorKind::argument, "{}: give either classes or contiguous.", choice.source);
  if (choice.labels && choice.labels->size() != chosen.size()) {
    fail(ErrorKind::argument, "{}: labels must have one number for each of the classes.",
         choice.source);
  }
  CocoLabels labels;
  std::vector<std::string> unknown;
  const std::vector<std::vector<int64_t>> found = find_chosen(categories, chosen);
  for (size_t i = 0; i < chosen.size(); ++i) {
    const int64_t label = choice.labels ? (*choice.labels)[i] : static_cast<int64_t>(i);
    const std::string* text = chosen[i].text();
    std::string name = text != nullptr ? *text : chosen[i].to_string();
    if (!found[i].empty()) name = kBackground;  // unless it stands for more than the dummy
    for (const int64_t id : found[i]) {
      if (id == 0 && skips_zero) continue;
      name = categories.at(id).name;
      if (labels.of_category.try_emplace(id, label).first->second != label) {
        fail(ErrorKind::argument, "{}: classes names '{}' twice.", choice.source, name);
      }
    }
    const bool holds_place = name == kUnusedLabel || name.find(kBackground) != std::string::npos;
    if (found[i].empty() && !holds_place) unknown.push_back(name);
    name_label(labels.classes, label, name);
  }
  auto known = mapped(categories, [](const auto& entry) { return entry.second.name; });
  if (labels.of_category.empty() && !known.empty()) {
    fail(ErrorKind::argument, "{}: none of the classes ({}) is a category; those are {}.",
         choice.source, join(unknown), join(known));
  }
  if (!unknown.empty()) {
    warn(fmt::format("{}: the data set has no category {}.{}", choice.source, join(unknown),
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
    const auto other = std::ranges::find(points, std::string(points[i]).replace(side, 4, "right"));
    if (other == points.end()) continue;
    pairs.push_back({static_cast<int>(i), static_cast<int>(other - points.begin())});
    other->clear();  // so that no point is in two pairs
    points[i].clear();
  }
  return pairs;
}

}  // namespace stoker
