// What the names of a data set's files and folders say about its splits, such as train and val.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "storage/storage.h"

namespace stoker {

// A name taken apart into words, so that "seg_train", "Train2017" and "trainSet" are all detected.
// Every source recognises splits by this rule.
struct SplitName {
  explicit SplitName(std::string_view name);

  std::vector<std::string> words;  // in lower case; digits and punctuation only separate them
  std::string split;               // the first word that names a split, if any does
  std::string kind;                // what that word means: "train", "trainval", "val" or "test"
  bool names_several = false;      // kinds, as "train_val" does
  std::string rest;                // the name without that word, in lower case
  std::string subject;             // the other words, less general ones such as "set" and "images"

  bool is_training() const;
  bool is_held_out() const { return !split.empty() && !is_training(); }
};

// Whether a word only says that a folder holds images, as "imgs" and "data" do.
bool is_word_for_images(std::string_view word);

// Where the training split may be if `path` is a validation or test split: data/train for
// data/val, and train/_annotations.json for valid/_annotations.json. Usually there is one such
// path or none, and it need not exist. `path` is absolute, and ends in "/" if it is a folder.
std::vector<std::string> training_paths(const Storage& storage, const std::string& path);

// The label among `classes` of each of `names` that has one, by the name in NFC. With
// `ignores_case`, "Cat" matches "cat" too, unless both are among `names`.
std::map<std::string, int64_t> match_class_names(const std::vector<std::string>& names,
                                                 const std::vector<std::string>& classes,
                                                 bool ignores_case);

// Runs `read` on a file that is not essential, and returns false if the file cannot be read.
bool try_reading(const std::function<void()>& read);

}  // namespace stoker
