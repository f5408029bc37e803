#include "source/splits.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/lists.h"
#include "base/text.h"
#include "sample/class_names.h"
#include "stoker/error.h"
#include "storage/zip_storage.h"

namespace stoker {
namespace {

// The split may be named this many parts from the path's end, as in val/annotations/all.json.
constexpr int kDeepestSplit = 3;

constexpr auto kImageWords = std::to_array<std::string_view>(
    {"image", "images", "img", "imgs", "photos", "pictures", "pics", "frames", "rawframes", "jpg",
     "jpeg", "png", "jpegimages", "data", "dataset", "all"});
constexpr auto kGeneralWords =
    std::to_array<std::string_view>({"set", "split", "json", "obj", "zip"});

// Empty unless the word names a split. It may have an ending, as in "testset".
std::string_view kind_of_split(std::string_view word) {
  for (const std::string_view ending : {"dataset", "set", "data", "images"}) {
    if (!word.ends_with(ending)) continue;
    word.remove_suffix(ending.size());
    break;
  }
  if (is_among(word, {"train", "training", "trn"})) return "train";
  if (word == "trainval") return "trainval";
  if (is_among(word, {"val", "vali", "valid", "validate", "validation", "minival", "dev"})) {
    return "val";
  }
  return is_among(word, {"test", "testing", "tst", "eval", "evaluation", "holdout"}) ? "test" : "";
}

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return (c >= 'a' && c <= 'z') || static_cast<uint8_t>(c) >= 0x80; }

// How well a name fits as the training split of `held_out`; 0 if it does not.
int closeness(const SplitName& held_out, const SplitName& other) {
  if (!other.is_training()) return 0;
  if (other.rest == held_out.rest) return 3;
  if (other.subject == held_out.subject) return 2;
  return other.subject.empty() || held_out.subject.empty() ? 1 : 0;
}

// The names in `folder` that fit best as the training split of `name`.
std::vector<std::string> training_names(const Storage& storage, const std::string& folder,
                                        const std::string& name) {
  const SplitName held_out(name);
  std::vector<std::string> children;
  if (!try_reading([&] { children = storage.children(folder); })) {
    // Access is often granted to a bucket's prefixes alone, so try the most common name.
    const size_t word = lower_case(name).find(held_out.split);
    return {std::string(name).replace(word, held_out.split.size(), "train")};
  }
  const std::string ending = name.ends_with('/') ? "/" : name.substr(name.rfind('.') + 1);
  std::vector<std::string> closest;
  int best = 1;
  for (std::string& child : children) {
    if (name.ends_with('/') && has_zip_ending(child)) child += '/';
    const int fit = child.ends_with(ending) ? closeness(held_out, SplitName(child)) : 0;
    if (fit > best) closest.clear();
    best = std::max(best, fit);
    if (fit == best) closest.push_back(std::move(child));
  }
  std::ranges::sort(closest);
  return closest;
}

std::vector<std::string> find_training(const Storage& storage, const std::string& path, int depth) {
  const size_t top = is_url(path) ? path.find('/', path.find("://") + 3) : 0;
  if (depth == 0 || top >= path.size() - 1) return {};  // never above a bucket or a host
  const std::string parent = path.substr(0, path.rfind('/', path.size() - 2) + 1);
  const std::string name = path.substr(parent.size());
  const bool is_held_out = SplitName(name).is_held_out();
  std::vector<std::string> found;
  const auto look_in = [&](const std::string& folder) {
    for (const std::string& each : training_names(storage, folder, name)) {
      found.push_back(folder + each);
    }
  };
  if (is_held_out) look_in(parent);
  if (!found.empty() || SplitName(name).is_training()) return found;
  for (const std::string& folder : find_training(storage, parent, depth - 1)) {
    if (is_held_out) look_in(folder);
    if (!is_held_out) found.push_back(folder + name);
    // For val.zip/val, this is train.zip, which stands for the one folder in it.
    if (found.empty() && has_zip_ending(folder.substr(0, folder.size() - 1))) found = {folder};
  }
  return found;
}

}  // namespace

SplitName::SplitName(std::string_view name) : rest(lower_case(name)) {
  for (size_t begin = 0, end = 0; begin < name.size(); begin = std::max(end, begin + 1)) {
    for (end = begin; end < name.size() && is_upper(name[end]);) ++end;
    while (end < name.size() && is_lower(name[end])) ++end;
    if (end == begin) continue;
    const std::string& word = words.emplace_back(lower_case(name.substr(begin, end - begin)));
    const std::string_view own_kind = kind_of_split(word);
    names_several |= !kind.empty() && !own_kind.empty() && own_kind != kind;
    if (split.empty() && !own_kind.empty()) {
      split = word;
      kind = own_kind;
      rest.erase(begin, word.size());
    } else if (!is_word_for_images(word) && !is_among(word, kGeneralWords)) {
      subject += word;
    }
  }
}

bool SplitName::is_training() const { return kind.starts_with("train"); }

bool is_word_for_images(std::string_view word) { return is_among(word, kImageWords); }

std::vector<std::string> training_paths(const Storage& storage, const std::string& path) {
  // A signed address opens one object, and nothing beside it.
  if (path.starts_with("http") && path.find('?') != std::string::npos) return {};
  return find_training(
      storage, is_url(path) ? path : std::filesystem::path(path).lexically_normal().string(),
      kDeepestSplit);
}

std::map<std::string, int64_t> match_class_names(const std::vector<std::string>& names,
                                                 const std::vector<std::string>& classes,
                                                 bool ignores_case) {
  const ClassIndex index(classes);
  const ClassIndex present(names);
  ClassIndex vacant;
  for (int64_t label = 0; ignores_case && label < std::ssize(classes); ++label) {
    if (!present.find(classes[label])) vacant.add(lower_case(classes[label]), label);
  }
  std::map<std::string, int64_t> labels;
  for (const std::string& name : names) {
    std::optional<int64_t> label = index.find(name);
    if (!label) label = vacant.find(lower_case(name));
    if (label) labels[to_nfc(name)] = *label;
  }
  return labels;
}

bool try_reading(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    const ErrorKind kind = error.kind();
    if (kind != ErrorKind::not_found && kind != ErrorKind::read && kind != ErrorKind::decode) throw;
    return false;
  }
}

}  // namespace stoker
