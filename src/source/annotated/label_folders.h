// Finding and reading the many small files of a data set that has one label file for each image.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <variant>

#include "source/annotated/label_file.h"
#include "stoker/error.h"
#include "storage/storage.h"

namespace stoker {

// A path without its extension, in Unicode NFC. An image and its label file have the same one.
std::string stem_key(std::string_view path);

// The paths of the wanted files in `folder` and below it, from there, in the order of a listing.
std::vector<std::string> files_below(const Storage& storage, const std::string& folder,
                                     const std::function<bool(std::string_view)>& wants_file);

// Paths by their stem_key().
std::unordered_map<std::string, std::string> by_stem(const std::vector<std::string>& paths);

// What each file holds, or the error that names it. An empty path gives a file with no objects.
using ReadLabelFile = std::variant<LabelFile, Error>;
std::vector<ReadLabelFile> read_label_files(
    const Storage& storage, std::span<const std::string> paths,
    const std::function<LabelFile(std::string_view)>& parse);

// Appends an image and its objects.
void add_labelled_image(std::string name, const LabelFile& labels, CocoFile& file);

}  // namespace stoker
