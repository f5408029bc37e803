#include "source/annotated/coco_splits.h"

#include <algorithm>

#include "base/fail.h"
#include "base/lists.h"
#include "base/text.h"
#include "source/splits.h"
#include "stoker/warning.h"

namespace stoker {
namespace {

constexpr int64_t kEndBytes = 1 << 20;

// COCO's training file has 450 MB, but categories are listed at one end of a file.
bool has_categories_at_an_end(const Storage& storage, const FileEntry& entry,
                              const CocoFile::Categories& wanted) {
  const auto are_equal = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.name == b.second.name;
  };
  for (const int64_t offset : {entry.size - kEndBytes, int64_t{0}}) {
    const Tensor end = storage.read_range(entry, offset, kEndBytes, nullptr);
    const CocoFile::Categories found = CocoFile::find_categories(end.text());
    if (std::ranges::equal(found, wanted, are_equal)) return true;
  }
  return false;
}

// The categories of the file at `path`; none if it cannot be read.
CocoFile::Categories read_categories(const Storage& storage, const std::string& path,
                                     const CocoFile::Categories& expected) {
  CocoFile::Categories categories;
  try_reading([&] {
    const std::optional<FileEntry> entry = storage.look_up({path}).front();
    if (!entry) return;
    if (entry->size > 4 * kEndBytes && has_categories_at_an_end(storage, *entry, expected)) {
      categories = expected;
    } else {
      categories = CocoFile::parse(storage.read(path, nullptr).text(), path, false).categories;
    }
  });
  return categories;
}

// Renumbers `own` as `trained` does. The result lacks the categories that only `own` has.
CocoLabels match_categories(const CocoFile::Categories& own, const CocoLabels& own_labels,
                            const CocoFile::Categories& theirs, const CocoLabels& trained) {
  auto names =
      mapped(own_labels.of_category, [&](const auto& entry) { return own.at(entry.first).name; });
  const auto by_name = match_class_names(names, trained.classes, true);
  CocoLabels matched{{}, trained.classes};
  for (const auto& entry : own_labels.of_category) {
    const int64_t id = entry.first;
    const std::string name = to_nfc(own.at(id).name);
    // The id decides between categories of one name, and for a category that has no name.
    const auto by_id = trained.of_category.find(id);
    const bool is_unnamed = name == std::to_string(id) && !by_name.contains(name);
    if (by_id != trained.of_category.end() && (is_unnamed || name == to_nfc(theirs.at(id).name))) {
      matched.of_category[id] = by_id->second;
    } else if (by_name.contains(name)) {
      matched.of_category[id] = by_name.at(name);
    }
  }
  return matched;
}

}  // namespace

std::optional<CocoLabels> labels_of_training_file(const Storage& storage, const std::string& path,
                                                  const CocoFile& file,
                                                  const CategoryChoice& choice) {
  const CocoLabels own = CocoLabels::choose(file.categories, choice);
  std::optional<CocoLabels> labels;
  std::string chosen;
  for (const std::string& training : training_paths(storage, storage.absolute(path))) {
    const CocoFile::Categories theirs = read_categories(storage, training, file.categories);
    CocoLabels matched =
        match_categories(file.categories, own, theirs, CocoLabels::choose(theirs, choice));
    if (matched.of_category.empty() || (labels && labels->of_category == matched.of_category)) {
      continue;
    }
    if (labels) {
      fail(ErrorKind::argument,
           "{}: its training split may be {} or {}, whose categories differ. Pass "
           "classes=train.classes to give it the labels of the one that you train on.",
           path, chosen, training);
    }
    labels = std::move(matched);
    chosen = training;
  }
  if (!labels) return labels;
  std::vector<std::string> extra;
  for (const auto& [id, label] : own.of_category) {
    if (labels->of_category.contains(id)) continue;
    const bool keeps_id = !choice.contiguous && labels->is_unused(label);
    labels->assign(id, keeps_id ? label : std::ssize(labels->classes),
                   extra.emplace_back(file.categories.at(id).name));
  }
  if (!extra.empty()) {
    warn(
        fmt::format("{}: {} of its categories are not in {}, and get labels of their own: {}. Pass "
                    "classes=train.classes to leave them out.",
                    path, extra.size(), chosen, join(extra)));
  }
  return labels;
}

}  // namespace stoker
